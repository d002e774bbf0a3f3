#include "backends/onednn/channel_moments.h"

#include <algorithm>
#include <cmath>

#include "backends/onednn/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/channel_moments.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

// Sets `sums` to each channel's sum over the rows, followed by its sum of
// squares.
void SumChannels(const float* x, int64_t rows, int64_t channels, double* sums) {
  // A few rows are summed in float, as offsets from their first. Double is wide
  // enough for the rest.
  constexpr int64_t kBlock = 16;
  constexpr int64_t kWidth = 128;
  float offsets[kWidth];
  float squares[kWidth];
  std::fill_n(sums, 2 * channels, 0);
  for (; rows > 0; rows -= kBlock) {
    const int64_t height = std::min(rows, kBlock);
    for (int64_t first = 0; first < channels; first += kWidth) {
      const int64_t width = std::min(kWidth, channels - first);
      const float* top = x + first;
      ForEachVector(width, [&](int64_t c, int64_t count) HWY_ATTR {
        const Floats origin = LoadUpTo(top + c, count);
        Floats sum = Splat(0);
        Floats square = Splat(0);
        for (int64_t row = 1; row < height; ++row) {
          const Floats offset =
              LoadUpTo(top + row * channels + c, count) - origin;
          sum += offset;
          square = hn::MulAdd(offset, offset, square);
        }
        hn::StoreU(sum, FloatTag(), offsets + c);
        hn::StoreU(square, FloatTag(), squares + c);
      });
      for (int64_t c = 0; c < width; ++c) {
        const double sum = static_cast<double>(height) * top[c] + offsets[c];
        sums[first + c] += sum;
        sums[channels + first + c] += top[c] * (sum + offsets[c]) + squares[c];
      }
    }
    x += height * channels;
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(SumChannels);

// `sums` holds what SumChannels gave for each part of the sample's rows.
void FinishSample(const GroupNormOp& norm, int64_t sample, const double* sums,
                  int64_t parts, int64_t rows, const RunContext& context) {
  const int64_t channels = context.input(0).dim(-1);
  const int64_t width = channels / norm.Groups(channels);
  const auto parameter = [&](int input, int64_t c, float fallback) {
    return context.has_input(input)
               ? context.input(input).data<float>()
                     [context.input(input).size() == channels ? c : c / width]
               : fallback;
  };
  for (int64_t first = 0; first < channels; first += width) {
    double mean = 0;
    double squares = 0;
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t c = first; c < first + width; ++c) {
        mean += sums[2 * part * channels + c];
        squares += sums[(2 * part + 1) * channels + c];
      }
    }
    const auto count = static_cast<double>(rows * width);
    mean /= count;
    const double inverse =
        1 /
        std::sqrt(std::max(squares / count - mean * mean, 0.0) + norm.epsilon);
    for (int64_t c = first; c < first + width; ++c) {
      const double results[] = {mean, inverse * parameter(1, c, 1),
                                parameter(2, c, 0)};
      for (int i = 0; i < 3; ++i) {
        if (context.has_output(i))
          context.output(i).mutable_data<float>()[sample * channels + c] =
              static_cast<float>(results[i]);
      }
    }
  }
}

Step PrepareMoments(const ChannelMomentsOp& op, const PrepareContext& context) {
  const int64_t batch = context.input(0).dim(0);
  const int64_t channels = context.input(0).dim(-1);
  const int64_t rows = context.input(0).size() / batch / channels;
  const int64_t parts = CeilDiv(context.threads(), batch);
  const auto run = [=, &op](RunContext& context) {
    auto* sums = context.scratch<double>();
    context.ParallelRanges(
        batch * parts, rows * channels / parts, [&](IndexRange tasks, int) {
          for (int64_t task = tasks.begin; task < tasks.end; ++task) {
            const IndexRange own = SplitEvenly(rows, parts, task % parts);
            HWY_DYNAMIC_DISPATCH(SumChannels)(
                context.input(0).data<float>() +
                    (task / parts * rows + own.begin) * channels,
                own.size(), channels, sums + 2 * task * channels);
          }
        });
    for (int64_t sample = 0; sample < batch; ++sample)
      FinishSample(op.norm, sample, sums + 2 * sample * parts * channels, parts,
                   rows, context);
    return absl::OkStatus();
  };
  return {.run = run,
          .scratch_bytes = 2 * batch * parts * channels * sizeof(double)};
}

absl::StatusOr<Kernel> CreateMoments(const ChannelMomentsOp& op,
                                     const KernelRequest& /*request*/) {
  return Kernel{.prepare = [&op](const PrepareContext& context) {
    return PrepareMoments(op, context);
  }};
}

}  // namespace

absl::Status ChannelMomentsOp::Infer(InferContext& context) const {
  Shape shape = context.shape(0);
  if (shape.size() < 3)
    return Invalid("the input has rank ", shape.size(),
                   ", but needs at least 3");
  ABSL_RETURN_IF_ERROR(norm.CheckParameters(context, shape.back()));
  std::fill(shape.begin() + 1, shape.end() - 1, 1);
  for (int i = 0; i < 3; ++i) ABSL_RETURN_IF_ERROR(context.SetOutput(i, shape));
  return absl::OkStatus();
}

void AddChannelMomentKernels(KernelTable& table) { table.Add(CreateMoments); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
