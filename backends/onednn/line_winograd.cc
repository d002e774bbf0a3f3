#include "backends/onednn/line_winograd.h"

#include <algorithm>

#include "backends/onednn/blocking.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

// More rows to a block spread the cost of reading the weights, and fewer keep
// the block in the cache.
constexpr int64_t kBlockRows = 72;
constexpr int64_t kMostRowsByPanels = 160;
// Keeps the positions' matrices from sharing cache sets.
constexpr int64_t kSkew = 16;

bool IsIdentity(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
         axis.output == axis.input;
}

}  // namespace

std::optional<LineWinograd> LineWinograd::IfFaster(const Plane& plane,
                                                   int threads) {
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kLeastTiles = 12;
  const bool vertical = IsIdentity(plane.width) && plane.width.input == 1;
  if (!vertical && !IsIdentity(plane.height)) return std::nullopt;
  const WindowAxis& window = vertical ? plane.height : plane.width;
  const int64_t images = plane.batch * (vertical ? 1 : plane.height.input);
  if (window.stride != 1 || window.kernel < kLineOutputs || window.input == 0 ||
      std::min(plane.input_channels, plane.output_channels) < kLeastChannels)
    return std::nullopt;
  // A line has about one spare slot for each group, which must be worth it.
  if (window.output / window.dilation < 3 * window.kernel ||
      images * window.output < kLeastTiles * kLineOutputs)
    return std::nullopt;
  return LineWinograd(window, images, plane, threads);
}

LineWinograd::LineWinograd(const WindowAxis& window, int64_t images,
                           const Plane& plane, int threads)
    : layout_{.window = window,
              .channels = plane.input_channels,
              .filters = plane.output_channels,
              .segments = 1},
      images_(images) {
  const int64_t tiles = layout_.tiles =
      CeilDiv(window.output, kLineOutputs * window.dilation);
  threads_ =
      UsefulThreads(static_cast<double>(lines()) * tiles * layout_.positions() *
                        layout_.depth() * layout_.filters,
                    threads);
  by_panels_ = lines() * layout_.slots() <= kMostRowsByPanels;
  block_lines_ = lines();
  if (!by_panels_) {
    const int64_t segments = CeilDiv(tiles, kBlockRows);
    layout_.tiles = CeilDiv(
        tiles, images >= threads_ ? segments : RoundUp(segments, threads_));
    if (segments > 2 * threads_)
      layout_.tiles = RoundUp(layout_.tiles, TileRows());
    layout_.segments = CeilDiv(tiles, layout_.tiles);
    block_lines_ = std::max<int64_t>(kBlockRows / layout_.slots(), 1);
  }
  const int64_t rows = block_lines_ * layout_.slots();
  layout_.input_stride = RoundUp(rows * layout_.channels, kSkew) + kSkew;
  layout_.product_stride =
      RoundUp(rows * (by_panels_ ? PanelWidth() : layout_.filters), kSkew) +
      kSkew;
}

size_t LineWinograd::scratch_bytes() const {
  return (by_panels_ ? InputFloats() : WeightFloats(layout_.filters)) *
         sizeof(float);
}

size_t LineWinograd::thread_scratch_bytes() const {
  return (ProductFloats() + (by_panels_ ? WeightFloats(1) : InputFloats())) *
         sizeof(float);
}

void LineWinograd::Run(const RunContext& context, Panels weights,
                       const Epilogue::Run& tail, float* scratch) const {
  by_panels_ ? RunByPanels(context, weights, tail, scratch)
             : RunByLines(context, weights, tail, scratch);
}

void LineWinograd::MultiplyLines(const RunContext& context, IndexRange lines,
                                 IndexRange columns, const float* inputs,
                                 const float* weights,
                                 const Epilogue::Run& tail,
                                 float* products) const {
  const int64_t last_group = layout_.groups() - 1;
  const int64_t position_size = PanelsSize(layout_.depth(), columns.size());
  for (int position = 0; position < layout_.positions(); ++position) {
    // A row of the product runs on through the slots that follow it.
    Product product = {.a = inputs + position * layout_.input_stride,
                       .a_stride = layout_.channels,
                       .rows = lines.size() * layout_.slots() - last_group,
                       .b = {weights + position * position_size,
                             layout_.depth(), columns.size()},
                       .c = products + position * layout_.product_stride,
                       .c_stride = columns.size()};
    if (position == kLinePositions - 1) {
      product.a += last_group * layout_.channels;
      product.b.depth = layout_.channels;
    }
    Multiply(product);
  }
  const LineResult result = {tail.raw(), BiasOf(context), tail.finish(),
                             columns};
  for (int64_t i = 0; i < lines.size(); ++i)
    TransformLineOutputs(layout_,
                         products + i * layout_.slots() * columns.size(),
                         lines.begin + i, result);
}

void LineWinograd::RunByLines(const RunContext& context, Panels weights,
                              const Epilogue::Run& tail, float* scratch) const {
  const int64_t width = PanelWidth();
  const int64_t position_size = PanelsSize(layout_.depth(), layout_.filters);
  ParallelFor(threads_, CeilDiv(layout_.filters, width),
              [&](int64_t panel, int) {
                TransformLineWeights(
                    layout_, weights.data + panel * width * weights.depth,
                    scratch + panel * width * layout_.depth(), position_size,
                    scratch + (kLinePositions - 1) * position_size +
                        panel * width * layout_.channels);
              });
  // A task takes whole segments, whose outputs are consecutive.
  const int64_t phases = layout_.window.dilation;
  const int64_t segments = images_ * layout_.segments;
  const int64_t tasks = CeilDiv(segments, CeilDiv(block_lines_, phases));
  const auto row_of = [&](int64_t segment) {
    return segment / layout_.segments * layout_.window.output +
           segment % layout_.segments * layout_.segment_outputs();
  };
  ParallelFor(threads_, tasks, [&](int64_t task, int thread) {
    const IndexRange own = SplitEvenly(segments, tasks, task);
    float* inputs = context.thread_scratch<float>(thread);
    for (int64_t first = own.begin * phases; first < own.end * phases;
         first += block_lines_) {
      const IndexRange block = {
          first, std::min(first + block_lines_, own.end * phases)};
      for (int64_t i = 0; i < block.size(); ++i)
        TransformLineInputs(layout_, context.input(0).data<float>(), first + i,
                            inputs + i * layout_.slots() * layout_.channels);
      MultiplyLines(context, block, {0, layout_.filters}, inputs, scratch, tail,
                    inputs + InputFloats());
    }
    tail.Block({row_of(own.begin), row_of(own.end)}, {0, layout_.filters});
  });
}

void LineWinograd::RunByPanels(const RunContext& context, Panels weights,
                               const Epilogue::Run& tail,
                               float* scratch) const {
  ParallelFor(threads_, lines(), [&](int64_t line, int) {
    TransformLineInputs(layout_, context.input(0).data<float>(), line,
                        scratch + line * layout_.slots() * layout_.channels);
  });
  const int64_t width = PanelWidth();
  const int64_t position_size = layout_.depth() * width;
  ParallelFor(
      threads_, CeilDiv(layout_.filters, width),
      [&](int64_t panel, int thread) {
        const IndexRange columns = {
            panel * width, std::min((panel + 1) * width, layout_.filters)};
        float* transformed = context.thread_scratch<float>(thread);
        TransformLineWeights(
            layout_, weights.data + columns.begin * weights.depth, transformed,
            position_size, transformed + (kLinePositions - 1) * position_size);
        MultiplyLines(context, {0, lines()}, columns, scratch, transformed,
                      tail, transformed + WeightFloats(1));
      });
  tail.AllBlocks(context, images_ * layout_.window.output, layout_.filters);
}

}  // namespace ortolan::onednn
