#include "backends/onednn/winograd.h"

#include <algorithm>
#include <utility>

#include "backends/onednn/blocking.h"
#include "backends/onednn/strip.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

// More tiles to a block spread the cost of transforming the weights, and fewer
// keep the block in the cache.
constexpr int64_t kMostTiles = 54;
constexpr int64_t kLeastTiles = 24;
constexpr int64_t kMostPieceDepth = 64;
// Keeps the positions' matrices from sharing cache sets.
constexpr int64_t kSkew = 16;
constexpr int64_t kPageFloats = 1024;

WinogradAxis Describe(const WindowAxis& window, int64_t input_stride,
                      int64_t output_stride, int64_t tap_stride) {
  WinogradAxis axis{.window = window,
                    .input_stride = input_stride,
                    .output_stride = output_stride,
                    .tap_stride = tap_stride,
                    .groups = CeilDiv(window.kernel, kWinogradTaps),
                    .tiles = window.output};
  if (window.kernel == 1) return axis;
  const int64_t span = kWinogradOutputs * window.dilation;
  axis.tiles = window.output / span * window.dilation +
               std::min(window.output % span, window.dilation);
  return axis;
}

}  // namespace

Winograd::Winograd(const Plane& plane, int threads) {
  WinogradLayout& layout = layout_;
  layout.channels = plane.input_channels;
  layout.filters = plane.output_channels;
  layout.outer =
      Describe(plane.height, plane.width.input * layout.channels,
               plane.width.output * layout.filters, plane.width.kernel);
  layout.inner = Describe(plane.width, layout.channels, layout.filters, 1);
  if (plane.width.kernel == 1) std::swap(layout.outer, layout.inner);
  layout.input_image = plane.input_pixels() * layout.channels;
  layout.output_image = plane.output_pixels() * layout.filters;
  layout.padded_channels = RoundUp(layout.channels, VectorFloats());
  layout.depth =
      layout.outer.groups * layout.inner.groups * layout.padded_channels;

  tiles_ = plane.batch * layout.outer.tiles * layout.inner.tiles;
  // It needs 32 registers.
  few_tiles_ = tiles_ <= kFewTiles && VectorFloats() >= 16 &&
               plane.height.kernel == kWinogradTaps &&
               plane.width.kernel == kWinogradTaps;
  // Shorter sums round less, and waveform generators amplify what they round.
  const int64_t most_depth =
      layout.two_axes() ? kMostPieceDepth : kMostPieceDepth / 2;
  layout.piece_depth =
      few_tiles_
          ? kFewTilesPieceDepth
          : RoundUp(CeilDiv(layout.depth, CeilDiv(layout.depth, most_depth)),
                    VectorFloats());
  layout.pieces = CeilDiv(layout.depth, layout.piece_depth);

  threads_ = UsefulThreads(static_cast<double>(tiles_) * layout.positions() *
                               layout.depth * layout.filters / 2,
                           threads);
  // Processors with AVX-512 have twice the cache.
  blocks_ = CeilDiv(tiles_, (VectorFloats() >= 16 ? 2 : 1) * kMostTiles);
  const int64_t balanced = RoundUp(blocks_, threads_);
  shares_inputs_ = threads_ > 1 && tiles_ / balanced < kLeastTiles &&
                   layout.filters >= threads_ * PanelWidth();
  if (!shares_inputs_) blocks_ = std::min(balanced, tiles_);
  const int64_t block_tiles = CeilDiv(tiles_, blocks_);
  layout.input_stride = block_tiles * layout.piece_depth + kSkew;
  layout.weight_stride = layout.piece_depth * PanelWidth() + kSkew;
  layout.product_stride = block_tiles * PanelWidth() + kSkew;
}

double Winograd::Cost() const {
  // Per transformed value, measured against a multiply-add.
  constexpr double kInputCost = 8;
  constexpr double kWeightCost = 3;
  constexpr double kOutputCost = 12;
  const auto depth = static_cast<double>(layout_.depth);
  const auto filters =
      static_cast<double>(RoundUp(layout_.filters, VectorFloats()));
  const auto tiles = static_cast<double>(std::max<int64_t>(tiles_, 4));
  return layout_.positions() * (tiles * (depth * filters + kInputCost * depth +
                                         kOutputCost * filters) +
                                kWeightCost * blocks_ * depth * filters);
}

std::optional<Winograd> Winograd::IfFaster(const Plane& plane, int threads) {
  constexpr int64_t kLeastChannels = 8;
  for (const WindowAxis& axis : {plane.height, plane.width}) {
    if (axis.stride != 1 || axis.dilation > axis.output) return std::nullopt;
  }
  if (plane.taps() == 1 || plane.input_channels < kLeastChannels ||
      plane.input_pixels() == 0)
    return std::nullopt;
  const Winograd winograd(plane, threads);
  constexpr double kGatherCost = 3;
  const double direct =
      static_cast<double>(plane.batch) * plane.output_pixels() * plane.taps() *
      plane.input_channels *
      (RoundUp(plane.output_channels, VectorFloats()) + kGatherCost);
  // The direct method rounds less, so it gets the near ties.
  constexpr double kMargin = 1.1;
  return winograd.Cost() * kMargin < direct ? std::optional(winograd)
                                            : std::nullopt;
}

int64_t Winograd::PanelScratchFloats() const {
  return kPageFloats + kWinogradInputs * layout_.weight_stride +
         layout_.positions() * layout_.product_stride;
}

size_t Winograd::scratch_bytes() const {
  return shares_inputs_ ? blocks_ * InputFloats() * sizeof(float) : 0;
}

size_t Winograd::thread_scratch_bytes() const {
  return (PanelScratchFloats() + (shares_inputs_ ? 0 : InputFloats())) *
         sizeof(float);
}

void Winograd::Run(const RunContext& context, const WinogradOperands& operands,
                   float* scratch) const {
  const int64_t width = PanelWidth();
  const int64_t panels = CeilDiv(layout_.filters, width);
  const auto tiles_of = [&](int64_t block) {
    return SplitEvenly(tiles_, blocks_, block);
  };
  if (!shares_inputs_) {
    ParallelFor(threads_, blocks_, [&](int64_t block, int thread) {
      float* own = context.thread_scratch<float>(thread);
      float* inputs = own + PanelScratchFloats();
      TransformInputs(layout_, operands.x, tiles_of(block), inputs);
      for (int64_t panel = 0; panel < panels; ++panel)
        MultiplyPanel(operands, tiles_of(block), inputs, panel * width, own);
    });
    return;
  }
  ParallelFor(threads_, blocks_ * threads_, [&](int64_t task, int) {
    const IndexRange tiles = tiles_of(task / threads_);
    const IndexRange part =
        SplitEvenly(tiles.size(), threads_, task % threads_);
    TransformInputs(layout_, operands.x,
                    {tiles.begin + part.begin, tiles.begin + part.end},
                    scratch + task / threads_ * InputFloats() +
                        part.begin * layout_.piece_depth);
  });
  ParallelFor(threads_, blocks_ * panels, [&](int64_t task, int thread) {
    const int64_t block = task / panels;
    MultiplyPanel(operands, tiles_of(block), scratch + block * InputFloats(),
                  task % panels * width, context.thread_scratch<float>(thread));
  });
}

void Winograd::MultiplyPanel(const WinogradOperands& operands, IndexRange tiles,
                             const float* inputs, int64_t column,
                             float* scratch) const {
  const float* panel = operands.weights.data + column * operands.weights.depth;
  const int64_t columns = std::min(PanelWidth(), layout_.filters - column);
  float* products =
      scratch + kPageFloats + kWinogradInputs * layout_.weight_stride;
  if (few_tiles_) {
    MultiplyFewTiles(layout_, panel, columns, inputs, tiles.size(), products);
  } else {
    MultiplyPieces(panel, operands.weights.depth * PanelWidth(), columns,
                   inputs, tiles.size(), products, scratch);
  }
  TransformOutputs(layout_, products, tiles, column, operands);
}

void Winograd::MultiplyPieces(const float* panel, int64_t panel_floats,
                              int64_t columns, const float* inputs,
                              int64_t tiles, float* products,
                              float* scratch) const {
  const WinogradLayout& layout = layout_;
  const int64_t width = PanelWidth();
  // Each position fetches a share of one tap of the next piece.
  const int shares = layout.two_axes() ? 4 : 2;
  // A load waits for recent stores at the same offset within a page. So the
  // transformed weights lie a little further into theirs than the stored ones.
  constexpr int64_t kLeadFloats = 192;
  const uintptr_t apart =
      reinterpret_cast<uintptr_t>(panel) - reinterpret_cast<uintptr_t>(scratch);
  float* weights =
      scratch + (apart / sizeof(float) + kLeadFloats) % kPageFloats;

  Strip strip{.a_stride = layout.piece_depth,
              .rows = tiles,
              .columns = RoundUp(columns, VectorFloats()),
              .c_stride = width};
  for (int64_t piece = 0; piece < layout.pieces; ++piece) {
    const IndexRange depths = {
        piece * layout.piece_depth,
        std::min((piece + 1) * layout.piece_depth, layout.depth)};
    // Where the next piece starts in the first tap, if the kernel is one group.
    const float* next = depths.end < layout.depth ? panel + depths.end * width
                                                  : panel + panel_floats;
    strip.depth = depths.size();
    strip.accumulate = piece > 0;
    strip.upcoming_floats = layout.depth == layout.padded_channels
                                ? strip.depth * width / shares
                                : 0;
    for (int position = 0; position < layout.positions(); ++position) {
      if (position % kWinogradInputs == 0)
        TransformWeights(layout, panel, depths, position / kWinogradInputs,
                         weights);
      strip.a = inputs +
                (piece * layout.positions() + position) * layout.input_stride;
      strip.b = weights + position % kWinogradInputs * layout.weight_stride;
      strip.c = products + position * layout.product_stride;
      strip.upcoming = next + position / shares * layout.channels * width +
                       position % shares * strip.upcoming_floats;
      MultiplyStrip(strip);
    }
  }
}

}  // namespace ortolan::onednn
