#include "backends/onednn/depthwise_loops.h"

#include <cstdint>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/depthwise_loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Keeps the compiler from holding a separate address for every step.
HWY_INLINE void Advance(const float*& pointer, int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

// `each(body)` calls `body(sum, offset in the output, lanes)` for every sum.
HWY_INLINE void FinishSums(const DepthwiseRegion& region, auto each) {
  const Finish finish = region.finish;
  float* const y = region.y;
  if (finish.residual != nullptr)
    each([&](Floats& sum, int64_t at, int64_t count)
             HWY_ATTR { sum += LoadUpTo(finish.residual + at, count); });
  if (finish.clamps)
    each([&](Floats& sum, int64_t, int64_t)
             HWY_ATTR { sum = Clamp(sum, finish.low, finish.high); });
  each([&](Floats& sum, int64_t at, int64_t count)
           HWY_ATTR { StoreUpTo(sum, y + at, count); });
}

// `Pixels` by `Vectors` sums at a time, over `channels`. Unless `Whole`, these
// are under one vector.
template <int Pixels, int Vectors, bool Whole>
HWY_INLINE void ConvolvePixels(const DepthwiseRegion& region,
                               const int64_t* windows, const int64_t* outputs,
                               IndexRange channels) {
  const int64_t count = Whole ? kFloatLanes : channels.size();
  const Plane& plane = *region.plane;
  const int64_t stride = plane.input_channels;
  const int64_t column_step = plane.width.dilation * stride;
  const int64_t row_step = plane.height.dilation * plane.width.input * stride;
  const int64_t rows = region.row_taps.size();
  const int64_t columns = region.column_taps.size();
  const int64_t weight_row_step = plane.width.kernel * stride;
  const float* first_tap = region.weights +
                           region.row_taps.begin * weight_row_step +
                           region.column_taps.begin * stride;
  int64_t offsets[Pixels];
  Unrolled<Pixels>([&](int p) HWY_ATTR { offsets[p] = windows[p]; });
  for (int64_t channel = channels.begin; channel < channels.end;
       channel += Vectors * kFloatLanes) {
    Floats sums[Pixels][Vectors];
    const auto each_sum = [&](auto body) HWY_ATTR {
      Unrolled<Pixels>([&](int p) HWY_ATTR {
        Unrolled<Vectors>(
            [&](int v) HWY_ATTR { body(sums[p][v], p, v * kFloatLanes); });
      });
    };
    each_sum([&](Floats& sum, int, int64_t lane) HWY_ATTR {
      sum = LoadUpTo(region.bias + channel + lane, count);
    });
    for (int64_t i = 0; i < rows; ++i) {
      const float* pixel = region.x + channel + i * row_step;
      const float* weights = first_tap + channel + i * weight_row_step;
#pragma nounroll
      for (int64_t j = columns; j > 0;
           --j, Advance(pixel, column_step), weights += stride) {
        each_sum([&](Floats& sum, int p, int64_t lane) HWY_ATTR {
          sum = hn::MulAdd(LoadUpTo(pixel + offsets[p] + lane, count),
                           LoadUpTo(weights + lane, count), sum);
        });
      }
    }
    FinishSums(region, [&](auto body) __attribute__((always_inline)) HWY_ATTR {
      each_sum([&](Floats& sum, int p, int64_t lane)
                   HWY_ATTR { body(sum, outputs[p] + channel + lane, count); });
    });
  }
}

template <int Pixels>
HWY_NOINLINE void ConvolveGroup(const DepthwiseRegion& region,
                                const int64_t* windows,
                                const int64_t* outputs) {
  constexpr int kVectors = Pixels > 2 ? 2 : 4;
  const auto [begin, end] = region.channels;
  const int64_t wide_end = end - (end - begin) % (kVectors * kFloatLanes);
  const int64_t whole_end = end - (end - begin) % kFloatLanes;
  ConvolvePixels<Pixels, kVectors, true>(region, windows, outputs,
                                         {begin, wide_end});
  if (wide_end == end) return;
  ConvolvePixels<Pixels, 1, true>(region, windows, outputs,
                                  {wide_end, whole_end});
  ConvolvePixels<Pixels, 1, false>(region, windows, outputs, {whole_end, end});
}

// Up to kSlidingPixels columns of the region, from `column` on.
template <int Taps, int Stride, bool Grouped, bool Full>
HWY_NOINLINE void SlideDown(const DepthwiseRegion& region, int64_t column) {
  constexpr int kInputs = (kSlidingPixels - 1) * Stride + Taps;
  const WindowAxis height = region.plane->height;
  const WindowAxis width = region.plane->width;
  const int64_t stride = region.plane->input_channels;
  const int64_t row_step = height.dilation * width.input * stride;
  const int64_t pixels = Full ? kSlidingPixels : region.columns.end - column;
  const int64_t left = width.At(column, 0);
  const int64_t members = Grouped ? region.group_width : 1;
  const hn::RebindToSigned<FloatTag> ints;
  const auto group_starts = hn::And(hn::Iota(ints, 0), hn::Set(ints, -members));
  // A bit for each input that exists and is needed.
  uint32_t inside = 0;
  for (int j = 0; j < (pixels - 1) * Stride + Taps; ++j)
    inside |= uint32_t{left + j >= 0 && left + j < width.input} << j;
  for (int64_t row = region.rows.begin; row < region.rows.end; ++row) {
    const IndexRange taps = height.TapsOf(row);
    const int64_t window =
        (height.At(row, taps.begin) * width.input + left) * stride;
    const int64_t output = (row * width.output + column) * stride;
    ForEachVector(
        region.channels.size(), [&](int64_t lane, int64_t count) HWY_ATTR {
          const int64_t channel = region.channels.begin + lane;
          Floats sums[kSlidingPixels];
          for (Floats& sum : sums) sum = LoadUpTo(region.bias + channel, count);
          for (int64_t member = 0; member < members; ++member) {
            // Each lane takes this member of its group.
            const auto sources = hn::IndicesFromVec(
                FloatTag(), group_starts + hn::Set(ints, member));
            const float* weight =
                region.weights +
                (taps.begin * Taps * members + member) * stride + channel;
            for (int64_t i = 0; i < taps.size(); ++i) {
              Floats weights[Taps];
              Unrolled<Taps>([&](int tap) HWY_ATTR {
                weights[tap] = LoadUpTo(weight, count);
                Advance(weight, members * stride);
              });
              const float* pixel = region.x + window + i * row_step + channel;
              Unrolled<kInputs>([&](int j) HWY_ATTR {
                if (HWY_LIKELY(inside >> j & 1)) {
                  Floats value = LoadUpTo(pixel, count);
                  if (Grouped) value = hn::TableLookupLanes(value, sources);
                  Unrolled<kSlidingPixels>([&](int p) HWY_ATTR {
                    const int tap = j - p * Stride;
                    if (tap >= 0 && tap < Taps)
                      sums[p] = hn::MulAdd(value, weights[tap], sums[p]);
                  });
                }
                Advance(pixel, stride);
              });
            }
          }
          FinishSums(region,
                     [&](auto body) __attribute__((always_inline)) HWY_ATTR {
                       Unrolled<kSlidingPixels>([&](int p) HWY_ATTR {
                         if (p < pixels)
                           body(sums[p], output + p * stride + channel, count);
                       });
                     });
        });
  }
}

template <int Taps, int Stride, bool Grouped = false>
void Slide(const DepthwiseRegion& region) {
  int64_t column = region.columns.begin;
  for (; column + kSlidingPixels <= region.columns.end;
       column += kSlidingPixels)
    SlideDown<Taps, Stride, Grouped, true>(region, column);
  if (column < region.columns.end)
    SlideDown<Taps, Stride, Grouped, false>(region, column);
}

}  // namespace

void SlideOverRegionHere(const DepthwiseRegion& region) {
  constexpr decltype(&Slide<3, 1>) kSlides[3][2] = {{Slide<3, 1>, Slide<3, 2>},
                                                    {Slide<5, 1>, Slide<5, 2>},
                                                    {Slide<7, 1>, Slide<7, 2>}};
  const WindowAxis& width = region.plane->width;
  if (region.group_width > 1)
    return (width.stride == 1 ? Slide<3, 1, true> : Slide<3, 2, true>)(region);
  kSlides[width.kernel / 2 - 1][width.stride - 1](region);
}

void ConvolveRegionHere(const DepthwiseRegion& region) {
  constexpr int kPixels = 6;
  constexpr decltype(&ConvolveGroup<1>) kGroups[kPixels] = {
      ConvolveGroup<1>, ConvolveGroup<2>, ConvolveGroup<3>,
      ConvolveGroup<4>, ConvolveGroup<5>, ConvolveGroup<6>};
  const WindowAxis height = region.plane->height;
  const WindowAxis width = region.plane->width;
  const int64_t channels = region.plane->input_channels;
  const bool reads =
      region.row_taps.size() > 0 && region.column_taps.size() > 0;
  int64_t windows[kPixels];
  int64_t outputs[kPixels];
  int count = 0;
  for (int64_t row = region.rows.begin; row < region.rows.end; ++row) {
    for (int64_t column = region.columns.begin; column < region.columns.end;
         ++column) {
      windows[count] =
          !reads ? 0
                 : (height.At(row, region.row_taps.begin) * width.input +
                    width.At(column, region.column_taps.begin)) *
                       channels;
      outputs[count] = (row * width.output + column) * channels;
      if (++count == kPixels)
        kGroups[std::exchange(count, 0) - 1](region, windows, outputs);
    }
  }
  if (count > 0) kGroups[count - 1](region, windows, outputs);
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(ConvolveRegionHere);
HWY_EXPORT(SlideOverRegionHere);

void ConvolveRegion(const DepthwiseRegion& region) {
  HWY_DYNAMIC_DISPATCH(ConvolveRegionHere)(region);
}

bool CanSlide(const WindowAxis& width, int64_t group_width) {
  // Whole groups must fill a vector. oneDNN does well on those of 16.
  if (group_width > 1 && (width.kernel != 3 || group_width > 8 ||
                          VectorFloats() % group_width != 0))
    return false;
  return (width.kernel == 3 || width.kernel == 5 || width.kernel == 7) &&
         width.stride <= 2 && width.dilation == 1;
}

void SlideOverRegion(const DepthwiseRegion& region) {
  HWY_DYNAMIC_DISPATCH(SlideOverRegionHere)(region);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
