// DFT and STFT.

#include <algorithm>
#include <memory>
#include <type_traits>

#include "backends/common/families.h"
#include "backends/common/fft.h"
#include "runtime/ops/signal.h"

namespace ortolan::common {
namespace {

int64_t StartOf(const FourierGeometry& g, const std::array<int64_t, 3>& strides,
                int64_t transform) {
  return transform / g.inner * strides[0] + transform % g.inner * strides[1];
}

// Transforms the signals in `range` together, with arithmetic on T.
template <typename Element, typename T>
void TransformBlock(const FourierGeometry& g, const Fft<T>& fft,
                    const Tensor* window, IndexRange range, T* scratch,
                    const RunContext& context) {
  const int64_t lanes = range.size();
  const int64_t part_size = fft.capacity() * lanes;
  T* real = scratch;
  T* imaginary = scratch + part_size;
  std::fill_n(scratch, 2 * part_size, 0);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const Element* x = context.input(0).data<Element>() +
                       StartOf(g, g.input_strides, range.begin + lane);
    for (int64_t t = 0; t < g.input_samples; ++t) {
      const T weight = window != nullptr ? window->data<Element>()[t] : 1;
      real[t * lanes + lane] = weight * x[t * g.input_strides[2]];
      if (g.complex_input)
        imaginary[t * lanes + lane] = weight * x[t * g.input_strides[2] + 1];
      if (g.real_output && t > 0 && 2 * t < g.length) {
        real[(g.length - t) * lanes + lane] = real[t * lanes + lane];
        imaginary[(g.length - t) * lanes + lane] = -imaginary[t * lanes + lane];
      }
    }
  }
  const Signals<T> data = {real, imaginary};
  const Signals<T> spare = data.At(2 * part_size);
  const Signals<T> result =
      g.inverse ? fft.Transform(data.Swapped(), spare, lanes).Swapped()
                : fft.Transform(data, spare, lanes);
  // Where a real signal's spectrum is real, rounding must not give it a phase.
  if (!g.complex_input && g.length % 2 == 0)
    std::fill_n(result.imaginary + g.length / 2 * lanes, lanes, 0);
  if (!g.complex_input) std::fill_n(result.imaginary, lanes, 0);
  const T scale = g.inverse ? 1 / static_cast<T>(g.length) : 1;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    Element* y = context.output(0).mutable_data<Element>() +
                 StartOf(g, g.output_strides, range.begin + lane);
    for (int64_t k = 0; k < g.output_samples; ++k) {
      const int64_t from = k * lanes + lane;
      y[k * g.output_strides[2]] =
          static_cast<Element>(scale * result.real[from]);
      if (!g.real_output)
        y[k * g.output_strides[2] + 1] =
            static_cast<Element>(scale * result.imaginary[from]);
    }
  }
}

template <typename Element, typename T>
Step PrepareTransforms(const FourierGeometry& g, bool has_window) {
  auto fft = std::make_shared<const Fft<T>>(g.length);
  // As many signals at once as keep the buffers near the processor.
  const int64_t lanes =
      std::clamp<int64_t>(std::min(8192 / fft->capacity(), g.count()), 1, 32);
  return {.run =
              [=](RunContext& context) {
                context.ParallelRanges(
                    g.count(), 16 * g.length,
                    [&](IndexRange range, int thread) {
                      for (int64_t first = range.begin; first < range.end;
                           first += lanes) {
                        TransformBlock<Element>(
                            g, *fft, has_window ? &context.input(2) : nullptr,
                            {first, std::min(first + lanes, range.end)},
                            context.thread_scratch<T>(thread), context);
                      }
                    });
                return absl::OkStatus();
              },
          .thread_scratch_bytes = 4 * fft->capacity() * lanes * sizeof(T),
          .retained_bytes = 2 * fft->capacity() * sizeof(std::complex<T>)};
}

template <typename OpType>
absl::StatusOr<Kernel> CreateFourier(const OpType& op,
                                     const KernelRequest& /*request*/) {
  return Kernel{.prepare = [&op](const PrepareContext& context)
                    -> absl::StatusOr<Step> {
    ABSL_ASSIGN_OR_RETURN(const FourierGeometry geometry, op.Geometry(context));
    constexpr bool kFramed = std::is_same_v<OpType, StftOp>;
    const bool has_window = kFramed && context.has_input(2);
    if (context.type(0) == DataType::kDouble)
      return PrepareTransforms<double, double>(geometry, has_window);
    // Vocoders divide the parts of nearly silent bins to get their phases. In
    // float, both would often cancel to exactly zero.
    return PrepareTransforms<float, std::conditional_t<kFramed, double, float>>(
        geometry, has_window);
  }};
}

}  // namespace

void AddFourierKernels(KernelTable& table) {
  table.Add(CreateFourier<DftOp>);
  table.Add(CreateFourier<StftOp>);
}

}  // namespace ortolan::common
