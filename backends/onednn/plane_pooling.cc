// Pooling with the channels first. A band of rows is pooled downwards into
// padded lines, and those are pooled across.

#include "backends/onednn/plane_pooling.h"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <vector>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"
#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "runtime/ops/movement.h"
#include "runtime/passes/match.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/plane_pooling.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

template <typename T, bool Max>
class PlanePool {
 public:
  static Step Prepare(const PoolOp& op, const WindowAxes& axes) {
    PlanePool pool(op, axes);
    const size_t bytes = pool.band_ * pool.line_ * sizeof(T);
    return {.run = std::move(pool), .thread_scratch_bytes = bytes};
  }

  absl::Status operator()(RunContext& context) const {
    const Tensor& x = context.input(0);
    const Tensor& y = context.output(0);
    context.ParallelRanges(
        y.size() / width_.output, line_ * height_.kernel * sizeof(T) / 8,
        [&](IndexRange rows, int thread) HWY_ATTR {
          T* lines = context.thread_scratch<T>(thread);
          std::fill_n(lines, std::min(band_, rows.size()) * line_, kIdentity);
          for (int64_t first = rows.begin; first < rows.end; first += band_) {
            const IndexRange band = {first, std::min(first + band_, rows.end)};
            PoolDown(x.span<T>(), band, lines);
            T* out = y.mutable_data<T>() + first * width_.output;
            width_.stride == 1 ? PoolAcross<1>(lines, band, out)
                               : PoolAcross<2>(lines, band, out);
          }
        });
    return absl::OkStatus();
  }

 private:
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;
  using Limits = std::numeric_limits<T>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());
  static constexpr T kIdentity = !Max                   ? 0
                                 : Limits::has_infinity ? -Limits::infinity()
                                                        : Limits::lowest();

  PlanePool(const PoolOp& op, const WindowAxes& axes)
      : height_(axes.size() == 2 ? axes.front() : WindowAxis()),
        width_(axes.back()),
        line_(std::max(
            width_.pad_begin + RoundUp(width_.input, kLanes),
            RoundUp(width_.output, kLanes) * width_.stride + width_.kernel)),
        band_(CeilDiv(8192 / sizeof(T), line_)) {
    for (int64_t row = 0; row < height_.output; ++row) {
      const IndexRange taps = height_.TapsOf(row);
      sources_.push_back(
          {height_.At(row, taps.begin), height_.At(row, taps.end)});
    }
    if constexpr (!Max) {
      row_shares_ = Shares(height_, op.count_include_pad);
      column_shares_ = Shares(width_, op.count_include_pad);
    }
  }

  // One over the taps that count, for each output and some beyond.
  static std::vector<float> Shares(WindowAxis axis, bool count_pads) {
    if (count_pads)
      axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
    std::vector<float> shares(axis.output + kLanes);
    for (int64_t i = 0; i < axis.output; ++i)
      shares[i] = 1.0f / static_cast<float>(
                             std::max<int64_t>(axis.TapsOf(i).size(), 1));
    return shares;
  }

  static HWY_INLINE Vector Merge(Vector total, Vector value) {
    if constexpr (!Max) {
      return total + value;
    } else if constexpr (std::is_integral_v<T>) {
      return hn::Max(total, value);
    } else {
      // A comparison's mask is itself a NaN.
      return hn::Or(AtLeast(total, value),
                    hn::VecFromMask(Tag(), hn::IsNaN(value)));
    }
  }

  // Calls `body(taps)`, with the usual counts as constants.
  static HWY_INLINE void WithTaps(int64_t taps, auto body) {
    if (taps == 2) [[clang::always_inline]]
      return body(std::integral_constant<int64_t, 2>());
    if (taps == 3) [[clang::always_inline]]
      return body(std::integral_constant<int64_t, 3>());
    [[clang::always_inline]] body(taps);
  }

  void PoolDown(absl::Span<const T> x, IndexRange band, T* line) const {
    const Tag d;
    const int64_t width = width_.input;
    const int64_t whole = width / kLanes * kLanes;
    const auto in_tail = hn::FirstN(d, width - whole);
    const T* plane =
        x.data() + band.begin / height_.output * height_.input * width;
    line += width_.pad_begin;
    for (int64_t left = band.size(), row = band.begin % height_.output;
         left > 0; --left, line += line_) {
      const T* top = plane + sources_[row].begin * width;
      WithTaps(sources_[row].size(), [&](auto taps) HWY_ATTR {
        const auto pool = [&](int64_t i, auto load) HWY_ATTR {
          Vector total = load(top + i);
          for (int64_t tap = 1; tap < taps; ++tap)
            total = Merge(total, load(top + tap * width + i));
          return total;
        };
        const auto load = [&](const T* from)
                              HWY_ATTR { return hn::LoadU(d, from); };
        for (int64_t i = 0; i < whole; i += kLanes)
          hn::StoreU(pool(i, load), d, line + i);
        if (whole == width) return;
        const Vector tail = x.end() - (top + taps * width) >= kLanes
                                ? pool(whole, load)
                                : pool(whole, [&](const T* from) HWY_ATTR {
                                    return hn::LoadN(d, from, width - whole);
                                  });
        hn::StoreU(hn::IfThenElse(in_tail, tail, hn::Set(d, kIdentity)), d,
                   line + whole);
      });
      if (++row < height_.output) continue;
      row = 0;
      plane += height_.input * width;
    }
  }

  template <int Stride>
  void PoolAcross(const T* line, IndexRange band, T* y) const {
    const Tag d;
    const int64_t width = width_.output;
    const T* const end = y + band.size() * width;
    WithTaps(width_.kernel, [&](auto taps) HWY_ATTR {
      const auto dense = [&](const T* from) HWY_ATTR {
        Vector total = hn::LoadU(d, from);
        for (int64_t tap = 1; tap < taps; ++tap)
          total = Merge(total, hn::LoadU(d, from + tap));
        return total;
      };
      for (int64_t row = band.begin % height_.output; y != end;
           y += width, line += line_) {
        for (int64_t i = 0; i < width; i += kLanes) {
          Vector total = dense(line + Stride * i);
          if constexpr (Stride == 2)
            total = hn::ConcatEven(d, dense(line + 2 * i + kLanes), total);
          if constexpr (!Max)
            total *= hn::LoadU(d, &column_shares_[i]) * Splat(row_shares_[row]);
          // What spills over is overwritten by the next rows.
          end - y - i >= kLanes ? hn::StoreU(total, d, y + i)
                                : hn::StoreN(total, d, y + i, end - y - i);
        }
        if (++row == height_.output) row = 0;
      }
    });
  }

  WindowAxis height_;
  WindowAxis width_;
  // The elements of a line, and the lines of a band.
  int64_t line_;
  int64_t band_;
  // The input's rows under each of the output's.
  std::vector<IndexRange> sources_;
  std::vector<float> row_shares_;
  std::vector<float> column_shares_;
};

template <typename T>
Step FillWith(T value) {
  return {.run = [value](RunContext& context) {
    std::ranges::fill(context.output(0).mutable_span<T>(), value);
    return absl::OkStatus();
  }};
}

template <typename T, bool Max>
Step PrepareAs(const PoolOp& op, const WindowAxes& axes) {
  if (NumElements(Sizes(axes, &WindowAxis::input)) == 0)
    return FillWith<T>(Max ? std::numeric_limits<T>::lowest() : 0);
  return PlanePool<T, Max>::Prepare(op, axes);
}

}  // namespace

Step PreparePlanePool(const PoolOp& op, const WindowAxes& axes, DataType type) {
  if (type == DataType::kUint8) return PrepareAs<uint8_t, true>(op, axes);
  if (type == DataType::kInt8) return PrepareAs<int8_t, true>(op, axes);
  return op.kind == PoolKind::kMax ? PrepareAs<float, true>(op, axes)
                                   : PrepareAs<float, false>(op, axes);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(PreparePlanePool);

// Each window of such a pool reaches the input, unless that is empty.
bool SuitsPlanes(const PoolOp& op) {
  constexpr int64_t kMostTaps = 64;
  const Window& window = op.window;
  const size_t rank = window.kernel.size();
  if (op.global || op.kind == PoolKind::kLp || rank < 1 || rank > 2)
    return false;
  for (size_t i = 0; i < window.pads.size(); ++i) {
    if (window.pads[i] >= window.kernel[i % rank]) return false;
  }
  return std::ranges::max(window.kernel) <= kMostTaps &&
         std::ranges::count(window.dilations, 1) ==
             std::ssize(window.dilations) &&
         (window.strides.empty() || window.strides.back() <= 2);
}

absl::StatusOr<Kernel> CreatePlanePool(const PoolOp& op,
                                       const KernelRequest& request) {
  if (!IsByte(request.type(0)) || op.kind != PoolKind::kMax)
    ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  if (!SuitsPlanes(op) || request.node().output(1) != kNoValue)
    return Unsupported("it gives indices or a norm, or its window is unusual");
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const WindowAxes axes,
                              op.Axes(ShapeView(context.shape(0)).subspan(2)));
        return HWY_DYNAMIC_DISPATCH(PreparePlanePool)(op, axes,
                                                      context.type(0));
      }};
}

bool Permutes(const Node* node, const Shape& permutation) {
  return node != nullptr && node->As<TransposeOp>() != nullptr &&
         node->As<TransposeOp>()->permutation == permutation;
}

}  // namespace

void RestoreLonePools(Graph& graph) {
  graph.Sort();
  for (const Node* node : graph.nodes()) {
    const auto* floats = node->As<ChannelsLastPoolOp>();
    const auto* bytes = node->As<ByteMaxPoolOp>();
    if (floats == nullptr && bytes == nullptr) continue;
    const PoolOp& pool = floats != nullptr ? floats->pool : bytes->pool;
    const size_t rank = pool.window.kernel.size() + 2;
    const Node* before = graph.producer(IfPrivate(graph, node->input(0)));
    Node* after = graph.sole_consumer(node->output());
    if (!SuitsPlanes(pool) || !Permutes(before, ToChannelsLast(rank)) ||
        !Permutes(after, ToChannelsFirst(rank)))
      continue;
    after->name = node->name;
    graph.Rewrite(after, node->op_type, MakeOp(pool), {before->input(0)});
  }
}

void AddPlanePoolingKernels(KernelTable& table) { table.Add(CreatePlanePool); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
