#include "backends/onednn/planar_conv.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/onednn/blocking.h"
#include "backends/onednn/channels_last.h"
#include "backends/onednn/copy_planes.h"
#include "runtime/base/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/planar_conv.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

// Adds the weighted taps to `count` sums, or to `start` if it is given. This
// and the next may run on to a multiple of 128.
void AddTaps(const float* x, absl::Span<const int64_t> taps,
             const float* weights, const float* start, int64_t count,
             float* sums) {
  constexpr int kVectors = 8;
  const FloatTag d;
  for (int64_t at = 0; at < count; at += kVectors * kFloatLanes) {
    Floats totals[kVectors];
    Unrolled<kVectors>([&](int v) HWY_ATTR {
      totals[v] = start != nullptr ? Splat(*start)
                                   : hn::LoadU(d, sums + at + v * kFloatLanes);
    });
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      Unrolled<kVectors>([&](int v) HWY_ATTR {
        totals[v] =
            hn::MulAdd(hn::LoadU(d, x + taps[tap] + at + v * kFloatLanes),
                       Splat(weights[tap]), totals[v]);
      });
    }
    Unrolled<kVectors>([&](int v) HWY_ATTR {
      hn::StoreU(totals[v], d, sums + at + v * kFloatLanes);
    });
  }
}

// Writes one row of each panel for each tap, from `count` positions.
void PackTaps(const float* x, absl::Span<const int64_t> taps, int64_t count,
              int64_t depth, float* rows) {
  const FloatTag d;
  for (int64_t at = 0; at < count; at += kPanelFloats) {
    float* to = rows + at * depth;
    for (int64_t tap : taps) {
      Unrolled<kPanelVectors>([&](int v) HWY_ATTR {
        hn::StoreU(hn::LoadU(d, x + tap + at + v * kFloatLanes), d,
                   to + v * kFloatLanes);
      });
      to += kPanelFloats;
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(AddTaps);
HWY_EXPORT(PackTaps);

constexpr int64_t kSumUnit = 128;
constexpr int64_t kBytes = sizeof(float);

// Works on tiles of consecutive output pixels. A channel's input to a tile is
// first staged: padded, and split into one plane for each phase of the strides.
// What a tap meets is then one run of a plane. The results have gaps between
// their rows as that does, which are closed at the end.
class PlanarConv {
 public:
  PlanarConv(const ConvGeometry& geometry, int threads)
      : plane_(geometry),
        groups_(geometry.group),
        channels_(plane_.input_channels / groups_),
        filters_(plane_.output_channels / groups_),
        depth_(channels_ * plane_.taps()),
        threads_(UsefulThreads(FlopsOf(geometry), threads)) {
    const WindowAxis& height = plane_.height;
    const WindowAxis& width = plane_.width;
    const int64_t pixels =
        filters_ == 1 ? 4096
                      : std::max<int64_t>((28 << 10) / (depth_ + filters_), 96);
    across_ = CeilDiv(width.output, pixels);
    down_ = CeilDiv(height.output, across_ > 1 ? 1 : pixels / width.output);
    if (plane_.batch * groups_ % threads_ != 0) {
      int64_t& parts = height.output > 1 ? down_ : across_;
      parts = std::min(RoundUp(parts, threads_),
                       height.output > 1 ? height.output : width.output);
    }
    stage_rows_ =
        CeilDiv(height.output, down_) + (height.extent() - 1) / height.stride;
    stage_columns_ =
        CeilDiv(width.output, across_) + (width.extent() - 1) / width.stride;
    for (int64_t i = 0; i < height.extent(); i += height.dilation) {
      for (int64_t j = 0; j < width.extent(); j += width.dilation)
        taps_.push_back(PhaseStart(i % height.stride, j % width.stride) +
                        i / height.stride * stage_columns_ + j / width.stride);
    }
  }

  size_t thread_scratch_bytes() const {
    return (stage_floats() + filters_ * sum_floats() +
            (filters_ == 1 ? 0 : depth_ * sum_floats())) *
           kBytes;
  }

  void Run(const RunContext& context) const {
    const int64_t tiles = down_ * across_;
    absl::InlinedVector<int64_t, 16> padded_for(threads_, -1);
    ParallelFor(
        threads_, plane_.batch * groups_ * tiles,
        [&](int64_t task, int thread) {
          const int64_t group = task / tiles % groups_;
          Tile tile{
              .rows = SplitSpread(plane_.height.output, down_,
                                  task % tiles / across_),
              .columns =
                  SplitSpread(plane_.width.output, across_, task % across_),
              .x = context.input(0).data<float>() +
                   task / tiles * channels_ * plane_.input_pixels(),
              .weights =
                  context.input(1).data<float>() + group * filters_ * depth_,
              .bias = context.has_input(2) ? BiasOf(context) + group * filters_
                                           : nullptr,
              .stage = context.thread_scratch<float>(thread)};
          tile.y = context.output(0).mutable_data<float>() +
                   task / tiles * filters_ * plane_.output_pixels() +
                   tile.rows.begin * plane_.width.output + tile.columns.begin;
          // Each channel overwrites all but the padding.
          if (std::exchange(padded_for[thread], task % tiles) != task % tiles)
            std::fill_n(tile.stage, stage_floats(), 0.0f);
          Convolve(tile);
        });
  }

 private:
  // Several whole rows, or part of one. Its pointers are for its group.
  struct Tile {
    IndexRange rows;
    IndexRange columns;
    const float* x;
    const float* weights;
    const float* bias;
    float* y = nullptr;
    float* stage;
  };

  int64_t phase_floats() const { return stage_rows_ * stage_columns_; }
  int64_t PhaseStart(int64_t down, int64_t across) const {
    return (down * plane_.width.stride + across) * phase_floats();
  }
  int64_t stage_floats() const {
    return RoundUp(PhaseStart(plane_.height.stride, 0) + stage_columns_,
                   kSumUnit) +
           kSumUnit;
  }
  // The positions from a tile's first output to its last, gaps included.
  int64_t Span(int64_t rows, int64_t columns) const {
    return (rows - 1) * stage_columns_ + columns;
  }
  int64_t sum_floats() const {
    return RoundUp(Span(CeilDiv(plane_.height.output, down_),
                        CeilDiv(plane_.width.output, across_)),
                   kSumUnit);
  }

  void Stage(const Tile& tile, int64_t channel) const {
    const WindowAxis& height = plane_.height;
    const WindowAxis& width = plane_.width;
    // Those of `count` positions, a stride apart from `first`, that are inside.
    const auto inside = [](const WindowAxis& axis, int64_t first,
                           int64_t count) {
      const auto reaching = [&](int64_t position) {
        return std::min(
            CeilDiv(std::max<int64_t>(position - first, 0), axis.stride),
            count);
      };
      return IndexRange{reaching(0), reaching(axis.input)};
    };
    for (int64_t i = 0; i < height.stride; ++i) {
      const int64_t top = height.At(tile.rows.begin, 0) + i;
      const IndexRange rows = inside(height, top, stage_rows_);
      for (int64_t j = 0; j < width.stride; ++j) {
        const int64_t left = width.At(tile.columns.begin, 0) + j;
        const IndexRange columns = inside(width, left, stage_columns_);
        if (rows.size() <= 0 || columns.size() <= 0) continue;
        const CopyAxis down = {rows.size(),
                               height.stride * width.input * kBytes,
                               stage_columns_ * kBytes};
        Copy(width.stride == 1
                 ? CopyPlane{{}, down, columns.size() * kBytes}
                 : CopyPlane{down,
                             {columns.size(), width.stride * kBytes, kBytes},
                             kBytes},
             tile.x + channel * plane_.input_pixels() +
                 ((top + rows.begin * height.stride) * width.input + left +
                  columns.begin * width.stride),
             tile.stage + PhaseStart(i, j) + rows.begin * stage_columns_ +
                 columns.begin);
      }
    }
  }

  static void Copy(const CopyPlane& plane, const float* from, float* to) {
    CopyUnits(plane, reinterpret_cast<const std::byte*>(from),
              reinterpret_cast<std::byte*>(to));
  }

  void Convolve(const Tile& tile) const {
    const int64_t count = Span(tile.rows.size(), tile.columns.size());
    const bool has_gaps =
        count > tile.rows.size() * tile.columns.size() || filters_ == 1;
    float* panels = tile.stage + stage_floats() + filters_ * sum_floats();
    float* sums = has_gaps ? tile.stage + stage_floats() : tile.y;
    const int64_t stride = has_gaps ? sum_floats() : plane_.output_pixels();
    const float start = tile.bias != nullptr ? *tile.bias : 0;
    const bool accumulates = filters_ > 1 && tile.bias != nullptr;
    for (int64_t i = 0; accumulates && i < filters_; ++i)
      std::fill_n(sums + i * stride, count, tile.bias[i]);

    if (filters_ > 1 && plane_.IsPointwise()) {
      PackPanels(
          {tile.x + tile.rows.begin * plane_.width.input + tile.columns.begin,
           plane_.input_pixels()},
          depth_, count, panels);
    } else {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const int64_t first = channel * plane_.taps();
        Stage(tile, channel);
        filters_ == 1
            ? HWY_DYNAMIC_DISPATCH(AddTaps)(
                  tile.stage, taps_, tile.weights + first,
                  channel == 0 ? &start : nullptr, count, sums)
            : HWY_DYNAMIC_DISPATCH(PackTaps)(tile.stage, taps_, count, depth_,
                                             panels + first * PanelWidth());
      }
    }
    if (filters_ > 1)
      Multiply({.a = tile.weights,
                .a_stride = depth_,
                .rows = filters_,
                .b = {panels, depth_, count},
                .c = sums,
                .c_stride = stride,
                .accumulate = accumulates});

    if (!has_gaps) return;
    const int64_t bytes = tile.columns.size() * kBytes;
    Copy({{filters_, stride * kBytes, plane_.output_pixels() * kBytes},
          {tile.rows.size(), stage_columns_ * kBytes, bytes},
          bytes},
         sums, tile.y);
  }

  Plane plane_;
  int64_t groups_;
  // In each group.
  int64_t channels_;
  int64_t filters_;
  int64_t depth_;
  int threads_;
  // How many tiles an image has along each axis.
  int64_t down_;
  int64_t across_;
  int64_t stage_rows_;
  int64_t stage_columns_;
  // Where in the stage each tap's rectangle starts.
  std::vector<int64_t> taps_;
};

}  // namespace

absl::StatusOr<Kernel> CreatePlanarConv(const PlanarConvOp& op,
                                        const KernelRequest& /*request*/) {
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(
            const ConvGeometry geometry,
            op.conv.Geometry(context.shape(0), context.shape(1)));
        const PlanarConv conv(geometry, context.threads());
        return Step{.run =
                        [conv](RunContext& context) {
                          conv.Run(context);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = conv.thread_scratch_bytes(),
                    .flops = FlopsOf(geometry)};
      }};
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
