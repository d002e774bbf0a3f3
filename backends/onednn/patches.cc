#include "backends/onednn/patches.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/patches.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

static_assert(kFloatLanes <= kPatchSlack);

// These write whole vectors. The next run overwrites the excess.
HWY_INLINE float* ZeroRun(int64_t count, float* to) {
#pragma clang loop unroll(disable)
  for (int64_t i = 0; i < count; i += kFloatLanes)
    hn::StoreU(Splat(0), FloatTag(), to + i);
  return to + count;
}

HWY_INLINE float* CopyRun(const float* from, int64_t count, const float* end,
                          float* to) {
  if (HWY_LIKELY(end - from >= count + kFloatLanes)) {
#pragma clang loop unroll(disable)
    for (int64_t i = 0; i < count; i += kFloatLanes)
      hn::StoreU(hn::LoadU(FloatTag(), from + i), FloatTag(), to + i);
  } else {
    for (int64_t i = 0; i < count; i += kFloatLanes)
      hn::StoreU(LoadUpTo(from + i, count - i), FloatTag(), to + i);
  }
  return to + count;
}

// The patches of neighbouring pixels that have no padding, and so few channels
// that a row of one fits in `Vectors`.
template <int Vectors>
float* CopyShortRuns(const Plane& plane, const float* from, int64_t pixels,
                     float* to) {
  const int64_t channels = plane.input_channels;
  const int64_t rows = plane.height.kernel;
  const int64_t run_floats = plane.width.kernel * channels;
  const int64_t row_step = plane.height.dilation * plane.width.input * channels;
  const int64_t pixel_step = plane.width.stride * channels;
  for (; pixels > 0; --pixels, from += pixel_step) {
#pragma nounroll
    for (int64_t i = 0; i < rows; ++i, to += run_floats)
      Unrolled<Vectors>([&](int v) HWY_ATTR {
        hn::StoreU(hn::LoadU(FloatTag(), from + i * row_step + v * kFloatLanes),
                   FloatTag(), to + v * kFloatLanes);
      });
  }
  return to;
}

}  // namespace

void GatherPatchesHere(const Plane& plane, const float* x, IndexRange pixels,
                       float* to) {
  const WindowAxis height = plane.height;
  const WindowAxis width = plane.width;
  const int64_t channels = plane.input_channels;
  const int64_t line_floats = width.input * channels;
  const int64_t run_floats = width.kernel * channels;
  const float* end = x + plane.batch * height.input * line_floats;
  const int64_t inside_end = width.OutputsOf(width.kernel - 1).end;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t row = pixel / width.output % height.output;
    const float* image =
        x + pixel / plane.output_pixels() * height.input * line_floats;
    const bool rows_inside =
        height.TapsOf(row).size() == height.kernel &&
        end - image >=
            (height.At(row, height.kernel - 1) + 1) * line_floats + kFloatLanes;
    for (int64_t column = pixel % width.output;
         column < width.output && pixel < pixels.end; ++column, ++pixel) {
      const int64_t left = width.At(column, 0);
      const bool one_run = width.dilation == 1 && left >= 0 &&
                           left + width.kernel <= width.input;
      if (one_run && rows_inside && run_floats <= 2 * kFloatLanes) {
        const int64_t count = std::min(inside_end - column, pixels.end - pixel);
        to = (run_floats <= kFloatLanes
                  ? CopyShortRuns<1>
                  : CopyShortRuns<2>)(plane,
                                      image + height.At(row, 0) * line_floats +
                                          left * channels,
                                      count, to);
        column += count - 1;
        pixel += count - 1;
        continue;
      }
      const int64_t before = std::clamp<int64_t>(-left, 0, width.kernel);
      const int64_t within =
          std::min(width.input - left, width.kernel) - before;
      for (int64_t i = 0, line = height.At(row, 0); i < height.kernel;
           ++i, line += height.dilation) {
        if (line < 0 || line >= height.input) {
          to = ZeroRun(run_floats, to);
        } else if (one_run) {
          to = CopyRun(image + line * line_floats + left * channels, run_floats,
                       end, to);
        } else if (width.dilation == 1 && within > 0) {
          to = ZeroRun(before * channels, to);
          to = CopyRun(image + line * line_floats + (left + before) * channels,
                       within * channels, end, to);
          to = ZeroRun((width.kernel - before - within) * channels, to);
        } else {
          for (int64_t j = 0, at = left; j < width.kernel;
               ++j, at += width.dilation) {
            to = at < 0 || at >= width.input
                     ? ZeroRun(channels, to)
                     : CopyRun(image + line * line_floats + at * channels,
                               channels, end, to);
          }
        }
      }
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(GatherPatchesHere);

void GatherPatches(const Plane& plane, const float* x, IndexRange pixels,
                   float* patches) {
  HWY_DYNAMIC_DISPATCH(GatherPatchesHere)(plane, x, pixels, patches);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
