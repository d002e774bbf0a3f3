// LRN and LpNormalization.

#include <algorithm>
#include <cstdint>

#include "backends/onednn/families.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/lane_norms.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

// One plane, whose neighbours at the offsets in `channels` count too.
void NormalizeResponse(const LrnOp& op, const float* x, IndexRange channels,
                       int64_t size, float* y) {
  const Floats factor = Splat(op.alpha / static_cast<float>(op.size));
  ForEachVector(size, [&](int64_t i, int64_t count) HWY_ATTR {
    Floats sum = Splat(0);
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      const Floats value = LoadUpTo(x + c * size + i, count);
      sum = hn::MulAdd(value, value, sum);
    }
    const Floats base = hn::MulAdd(sum, factor, Splat(op.bias));
    const Floats divisor = op.beta == 0.75f
                               ? hn::Sqrt(base) * hn::Sqrt(hn::Sqrt(base))
                               : Exp(Log(base) * Splat(op.beta));
    StoreUpTo(LoadUpTo(x + i, count) / divisor, y + i, count);
  });
}

// One position of the outer axes.
void NormalizeLanes(int64_t p, const float* x, int64_t length, int64_t inner,
                    float* y) {
  auto add = [p](Floats value, Floats sum) HWY_ATTR {
    return p == 1 ? sum + hn::Abs(value) : hn::MulAdd(value, value, sum);
  };
  auto norm_of = [p](Floats sum)
                     HWY_ATTR { return p == 1 ? sum : hn::Sqrt(sum); };
  auto divide = [=](int64_t offset, int64_t count, Floats norm) HWY_ATTR {
    StoreUpTo(hn::IfThenZeroElse(norm == Splat(0),
                                 LoadUpTo(x + offset, count) / norm),
              y + offset, count);
  };
  if (inner == 1) {
    Floats sum = Splat(0);
    ForEachVector(length, [&](int64_t i, int64_t count) HWY_ATTR {
      sum = add(LoadUpTo(x + i, count), sum);
    });
    const Floats norm = norm_of(hn::SumOfLanes(FloatTag(), sum));
    ForEachVector(length, [&](int64_t i, int64_t count)
                              HWY_ATTR { divide(i, count, norm); });
    return;
  }
  ForEachVector(inner, [&](int64_t j, int64_t count) HWY_ATTR {
    Floats sum = Splat(0);
    for (int64_t i = 0; i < length; ++i)
      sum = add(LoadUpTo(x + i * inner + j, count), sum);
    const Floats norm = norm_of(sum);
    for (int64_t i = 0; i < length; ++i) divide(i * inner + j, count, norm);
  });
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(NormalizeResponse);
HWY_EXPORT(NormalizeLanes);

absl::StatusOr<Kernel> CreateLrn(const LrnOp& op,
                                 const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  if (!(op.bias > 0 && op.alpha >= 0 && op.beta > 0))
    return Unsupported("bias, alpha or beta is not positive");
  return SimpleKernel([&op](RunContext& context) {
    const AxisLanes lanes = AxisLanes::Of(context.shape(0), 1, 2);
    context.ParallelRanges(
        lanes.outer * lanes.length, 4 * lanes.inner,
        [&](IndexRange planes, int /*thread*/) {
          for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
            const int64_t c = plane % lanes.length;
            const IndexRange channels = {
                -std::min(c, (op.size - 1) / 2),
                std::min(lanes.length - c, op.size / 2 + 1)};
            HWY_DYNAMIC_DISPATCH(NormalizeResponse)(
                op, context.input(0).data<float>() + plane * lanes.inner,
                channels, lanes.inner,
                context.output(0).mutable_data<float>() + plane * lanes.inner);
          }
        });
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> CreateLpNorm(const LpNormOp& op,
                                    const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  return SimpleKernel([&op](RunContext& context) {
    const int axis = AxisIndex(op.axis, context.rank(0));
    const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
    const int64_t size = lanes.length * lanes.inner;
    context.ParallelRanges(
        lanes.outer, size, [&](IndexRange range, int /*thread*/) {
          for (int64_t i = range.begin; i < range.end; ++i) {
            HWY_DYNAMIC_DISPATCH(NormalizeLanes)(
                op.p, context.input(0).data<float>() + i * size, lanes.length,
                lanes.inner,
                context.output(0).mutable_data<float>() + i * size);
          }
        });
    return absl::OkStatus();
  });
}

}  // namespace

void AddLaneNormKernels(KernelTable& table) {
  table.Add(CreateLrn);
  table.Add(CreateLpNorm);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
