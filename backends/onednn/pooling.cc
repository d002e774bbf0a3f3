#include <algorithm>
#include <limits>
#include <vector>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"
#include "backends/onednn/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/pooling.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

template <bool Max, int Vectors>
HWY_INLINE void PoolVectors(const float* x, absl::Span<const int64_t> taps,
                            float factor, int64_t count, float* y) {
  Floats results[Vectors];
  Unrolled<Vectors>([&](int v) HWY_ATTR {
    results[v] = LoadUpTo(x + taps[0] + v * kFloatLanes, count);
  });
  for (int64_t tap : taps.subspan(1)) {
    Unrolled<Vectors>([&](int v) HWY_ATTR {
      const Floats value = LoadUpTo(x + tap + v * kFloatLanes, count);
      // A comparison's mask is itself a NaN.
      results[v] = Max ? hn::Or(AtLeast(results[v], value),
                                hn::VecFromMask(FloatTag(), hn::IsNaN(value)))
                       : results[v] + value;
    });
  }
  Unrolled<Vectors>([&](int v) HWY_ATTR {
    StoreUpTo(Max ? results[v] : results[v] * Splat(factor),
              y + v * kFloatLanes, count);
  });
}

template <bool Max>
HWY_INLINE void PoolChannels(const float* x, absl::Span<const int64_t> taps,
                             float factor, int64_t channels, float* y) {
  constexpr int kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kFloatLanes <= channels; i += kVectors * kFloatLanes)
    PoolVectors<Max, kVectors>(x + i, taps, factor, kFloatLanes, y + i);
  for (; i < channels; i += kFloatLanes)
    PoolVectors<Max, 1>(x + i, taps, factor, channels - i, y + i);
}

}  // namespace

// `taps` are the offsets of the window's pixels, and not empty.
void PoolPixel(bool max, const float* x, absl::Span<const int64_t> taps,
               float factor, int64_t channels, float* y) {
  max ? PoolChannels<true>(x, taps, factor, channels, y)
      : PoolChannels<false>(x, taps, factor, channels, y);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(PoolPixel);

// One output position's window along one axis.
struct Reach {
  friend bool operator==(const Reach&, const Reach&) = default;

  int64_t taps = 0;
  // What an average divides by.
  int64_t counted = 0;
};

class Pooling {
 public:
  Pooling(const PoolOp& op, const WindowAxes& axes, int64_t channels)
      : max_(op.kind == PoolKind::kMax),
        channels_(channels),
        outputs_(Sizes(axes, &WindowAxis::output)) {
    image_floats_ = channels;
    axes_.resize(axes.size());
    for (size_t i = axes.size(); i-- > 0;) {
      const WindowAxis& window = axes[i];
      WindowAxis padded = window;
      padded.input += window.pad_begin + window.pad_end;
      padded.pad_begin = 0;
      axes_[i].tap_stride = window.dilation * image_floats_;
      // All at once, so that an absurd size fails at once.
      axes_[i].starts.reserve(window.output);
      axes_[i].reaches.reserve(window.output);
      for (int64_t position = 0; position < window.output; ++position) {
        const IndexRange taps = window.TapsOf(position);
        axes_[i].starts.push_back(
            taps.size() > 0 ? window.At(position, taps.begin) * image_floats_
                            : 0);
        axes_[i].reaches.push_back(
            {std::max<int64_t>(taps.size(), 0),
             (op.count_include_pad ? padded.TapsOf(position) : taps).size()});
      }
      image_floats_ *= window.input;
      most_taps_ *= std::min(window.kernel, window.input);
    }
  }

  size_t thread_scratch_bytes() const {
    return (most_taps_ + 1) * sizeof(int64_t);
  }

  void Run(const RunContext& context) const {
    const int64_t pixels = NumElements(outputs_);
    context.ParallelRanges(
        context.shape(0)[0] * pixels, most_taps_ * channels_ / 2 + 1,
        [&](IndexRange range, int thread) {
          int64_t* taps = context.thread_scratch<int64_t>(thread);
          Shape index(axes_.size());
          int64_t image = range.begin;
          for (size_t i = index.size(); i-- > 0; image /= outputs_[i])
            index[i] = image % outputs_[i];
          absl::InlinedVector<Reach, 3> listed(axes_.size(), Reach{-1});
          size_t count = 0;
          float factor = 0;
          for (int64_t pixel = range.begin; pixel < range.end;
               ++pixel, image += !NextIndex(outputs_, index)) {
            int64_t start = image * image_floats_;
            bool changed = false;
            for (size_t i = 0; i < axes_.size(); ++i) {
              start += axes_[i].starts[index[i]];
              changed |= std::exchange(listed[i], axes_[i].reaches[index[i]]) !=
                         axes_[i].reaches[index[i]];
            }
            if (changed) count = ListTaps(listed, taps, factor);
            float* y =
                context.output(0).mutable_data<float>() + pixel * channels_;
            if (count == 0) {
              std::fill_n(y, channels_,
                          max_ ? std::numeric_limits<float>::lowest() : 0);
            } else {
              HWY_DYNAMIC_DISPATCH(PoolPixel)(
                  max_, context.input(0).data<float>() + start, {taps, count},
                  factor, channels_, y);
            }
          }
        });
  }

 private:
  struct Axis {
    std::vector<int64_t> starts;
    std::vector<Reach> reaches;
    int64_t tap_stride;
  };

  size_t ListTaps(absl::Span<const Reach> reaches, int64_t* taps,
                  float& factor) const {
    if (std::ranges::any_of(reaches,
                            [](const Reach& reach) { return reach.taps == 0; }))
      return 0;
    size_t count = 1;
    double counted = 1;
    taps[0] = 0;
    for (size_t i = axes_.size(); i-- > 0;) {
      for (size_t at = count; at < count * reaches[i].taps; ++at)
        taps[at] = taps[at - count] + axes_[i].tap_stride;
      count *= reaches[i].taps;
      counted *= reaches[i].counted;
    }
    factor = static_cast<float>(1 / counted);
    return count;
  }

  bool max_;
  int64_t channels_;
  Shape outputs_;
  std::vector<Axis> axes_;
  int64_t image_floats_;
  int64_t most_taps_ = 1;
};

absl::StatusOr<Kernel> CreateChannelsLastPool(
    const ChannelsLastPoolOp& op, const KernelRequest& /*request*/) {
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, op.Axes(context.shape(0)));
        const Pooling pooling(op.pool, axes, context.shape(0).back());
        return Step{.run =
                        [pooling](RunContext& context) {
                          pooling.Run(context);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = pooling.thread_scratch_bytes()};
      }};
}

absl::StatusOr<Kernel> CreateGlobalAverage(const PoolOp& op,
                                           const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  if (!op.global || op.kind != PoolKind::kAverage)
    return Unsupported("it gives indices or a norm, or its rank is not known");
  return SimpleKernel([](RunContext& context) {
    const Tensor& y = context.output(0);
    const int64_t size = context.input(0).size() / y.size();
    context.ParallelRanges(y.size(), size / 2, [&](IndexRange range, int) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        y.mutable_data<float>()[i] =
            SumRow(context.input(0).data<float>() + i * size, size) /
            static_cast<float>(size);
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

void AddPoolingKernels(KernelTable& table) {
  table.Add(CreateChannelsLastPool);
  table.Add(CreateGlobalAverage);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
