// InstanceNormalization and GroupNormalization.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "backends/onednn/families.h"
#include "runtime/ops/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/group_norm.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// The sum of x - centre, or of its squares.
template <bool kSquare>
float SumAround(float centre, const float* x, size_t count) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  const auto centres = hn::Set(d, centre);
  auto add = [&](auto values, auto sum) HWY_ATTR {
    const auto offset = hn::Sub(values, centres);
    return kSquare ? hn::MulAdd(offset, offset, sum) : hn::Add(offset, sum);
  };
  auto a = hn::Zero(d), b = a, c = a, e = a;
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    a = add(hn::LoadU(d, x + i), a);
    b = add(hn::LoadU(d, x + i + lanes), b);
    c = add(hn::LoadU(d, x + i + 2 * lanes), c);
    e = add(hn::LoadU(d, x + i + 3 * lanes), e);
  }
  for (; i < count; i += lanes)
    a = add(hn::LoadNOr(centres, d, x + i, count - i), a);
  return hn::ReduceSum(d, hn::Add(hn::Add(a, b), hn::Add(c, e)));
}

}  // namespace

// Normalises `parts` runs of `span` elements together. Each run has its own
// scale and bias.
void NormalizeGroup(const float* x, int64_t parts, int64_t span,
                    const float* scale, const float* bias, float epsilon,
                    float* y) {
  // Blocks that stay in the first cache are summed in float, and merged in
  // double.
  constexpr int64_t kBlock = 2048;
  const int64_t size = parts * span;
  double mean = 0;
  double squares = 0;
  for (int64_t done = 0; done < size; done += kBlock) {
    const int64_t count = std::min(kBlock, size - done);
    const float centre = x[done] + SumAround<false>(x[done], x + done, count) /
                                       static_cast<float>(count);
    const double shift = centre - mean;
    const double share =
        static_cast<double>(count) / static_cast<double>(done + count);
    mean += shift * share;
    squares += SumAround<true>(centre, x + done, count) +
               shift * shift * share * static_cast<double>(done);
  }
  const double inverse_deviation =
      1 / std::sqrt(squares / static_cast<double>(size) + epsilon);

  const Floats means = Splat(static_cast<float>(mean));
  for (int64_t part = 0; part < parts; ++part, x += span, y += span) {
    const Floats factor =
        Splat(static_cast<float>(inverse_deviation * scale[part]));
    const Floats addend = Splat(bias[part]);
    ForEachVector(span, [=](int64_t i, int64_t count) HWY_ATTR {
      StoreUpTo(hn::MulAdd(LoadUpTo(x + i, count) - means, factor, addend),
                y + i, count);
    });
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(NormalizeGroup);

absl::Status RunGroupNorm(const GroupNormOp& op, RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t groups = op.Groups(x.dim(1));
  const int64_t size = x.size() / x.dim(0) / groups;
  const int64_t parts = context.input(1).size() / groups;
  context.ParallelRanges(
      x.dim(0) * groups, size, [&](IndexRange range, int /*thread*/) {
        for (int64_t group = range.begin; group < range.end; ++group) {
          const int64_t first = group % groups * parts;
          HWY_DYNAMIC_DISPATCH(NormalizeGroup)(
              x.data<float>() + group * size, parts, size / parts,
              context.input(1).data<float>() + first,
              context.input(2).data<float>() + first, op.epsilon,
              context.output(0).mutable_data<float>() + group * size);
        }
      });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateGroupNorm(const GroupNormOp& op,
                                       const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  return SimpleKernel(
      [&op](RunContext& context) { return RunGroupNorm(op, context); });
}

}  // namespace

void AddGroupNormKernels(KernelTable& table) { table.Add(CreateGroupNorm); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
