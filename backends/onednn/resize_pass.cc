#include "backends/onednn/resize_pass.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/resize_pass.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

void BlendPairHere(const float* a, float a_weight, const float* b,
                   float b_weight, bool accumulate, int64_t count, float* y) {
  ForEachVector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Floats sum = hn::MulAdd(Splat(a_weight), LoadUpTo(a + i, lanes),
                                  Splat(b_weight) * LoadUpTo(b + i, lanes));
    StoreUpTo(accumulate ? sum + LoadUpTo(y + i, lanes) : sum, y + i, lanes);
  });
}

void FindWindows(AxisResizer& axis) {
  std::vector<int64_t> windows;
  for (int64_t first = 0; first < axis.output; first += kFloatLanes) {
    const auto [lowest, highest] = std::ranges::minmax(
        absl::MakeSpan(axis.indices)
            .subspan(first * axis.taps, kFloatLanes * axis.taps));
    if (highest - lowest >= kFloatLanes) return;
    windows.push_back(
        std::min(lowest, std::max<int64_t>(axis.input - kFloatLanes, 0)));
  }
  axis.window_lanes.resize(windows.size() * axis.taps * kFloatLanes);
  axis.window_weights.resize(axis.window_lanes.size());
  for (int64_t i = 0; i < axis.output; ++i) {
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t slot =
          (i / kFloatLanes * axis.taps + tap) * kFloatLanes + i % kFloatLanes;
      axis.window_lanes[slot] = static_cast<int32_t>(
          axis.indices[i * axis.taps + tap] - windows[i / kFloatLanes]);
      axis.window_weights[slot] = axis.weights[i * axis.taps + tap];
    }
  }
  axis.windows = std::move(windows);
}

void PickRowsHere(const AxisResizer& axis, const float* x,
                  absl::Span<const int64_t> rows, float* y) {
  const int64_t input = axis.input;
  const int64_t output = axis.output;
  const int64_t* const windows = axis.windows.data();
  const int32_t* const lanes = axis.window_lanes.data();
  const float* const end = y + std::ssize(rows) * output;
  const int64_t whole = RoundUp(output, kFloatLanes);
  for (size_t next = 0; next < rows.size();) {
    const float* source = x + rows[next] * input;
    const auto pick = [&](size_t i, int64_t readable) HWY_ATTR {
      return hn::TableLookupLanes(
          LoadUpTo(source + windows[i / kFloatLanes], readable),
          hn::SetTableIndices(FloatTag(), lanes + i));
    };
    // Two equal rows are made together.
    const int64_t count =
        1 + (next + 1 < rows.size() && rows[next + 1] == rows[next]);
    float* second = y + (count - 1) * output;
    const auto store = [&](Floats values, int64_t i, int64_t some) HWY_ATTR {
      StoreUpTo(values, y + i, some);
      StoreUpTo(values, second + i, some);
    };
    if (input >= kFloatLanes && whole <= end - second) {
      // The last vector comes first, so that what spills over is overwritten.
      const int64_t last = whole - kFloatLanes;
      store(pick(last, kFloatLanes), last, kFloatLanes);
      for (int64_t i = 0; i < last; i += kFloatLanes)
        store(pick(i, kFloatLanes), i, kFloatLanes);
    } else {
      ForEachVector(output, [&](int64_t i, int64_t some)
                                HWY_ATTR { store(pick(i, input), i, some); });
    }
    next += count;
    y = second + output;
  }
}

void ApplyWindows(const AxisResizer& axis, const float* x, float* y) {
  const FloatTag d;
  const int64_t taps = axis.taps;
  const int64_t input = axis.input;
  const int64_t* start = axis.windows.data();
  const int32_t* lanes = axis.window_lanes.data();
  const float* weights = axis.window_weights.data();
  ForEachVector(axis.output, [&](int64_t i, int64_t count) HWY_ATTR {
    const Floats window = LoadUpTo(x + *start++, input);
    auto pick = [&](int64_t tap) HWY_ATTR {
      return hn::TableLookupLanes(
          window, hn::SetTableIndices(d, lanes + tap * kFloatLanes));
    };
    Floats sum = pick(0);
    if (taps > 1) sum *= hn::LoadU(d, weights);
    for (int64_t tap = 1; tap < taps; ++tap)
      sum =
          hn::MulAdd(pick(tap), hn::LoadU(d, weights + tap * kFloatLanes), sum);
    StoreUpTo(sum, y + i, count);
    lanes += taps * kFloatLanes;
    weights += taps * kFloatLanes;
  });
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(BlendPairHere);
HWY_EXPORT(FindWindows);
HWY_EXPORT(PickRowsHere);
HWY_EXPORT(ApplyWindows);

// Of a fixed size, the copies are single moves.
template <size_t kBytes>
void Pick(absl::Span<const int64_t> indices, size_t bytes, const std::byte* x,
          std::byte* y) {
  if (kBytes != 0) bytes = kBytes;
  for (int64_t index : indices) {
    std::memcpy(y, x + index * bytes, bytes);
    y += bytes;
  }
}

void Interpolate(const AxisResizer& axis, const float* x, float* __restrict y) {
  const int64_t width = axis.item_bytes / sizeof(float);
  const int64_t taps = axis.taps;
  const int64_t* index = axis.indices.data();
  const float* weight = axis.weights.data();
  if (width == 1 && taps == 2) {
    for (int64_t i = 0; i < axis.output; ++i)
      y[i] = weight[2 * i] * x[index[2 * i]] +
             weight[2 * i + 1] * x[index[2 * i + 1]];
    return;
  }
  for (int64_t i = 0; i < axis.output;
       ++i, index += taps, weight += taps, y += width) {
    if (width >= 8) {
      Blend(
          taps, weight, [&](int64_t tap) { return x + index[tap] * width; },
          width, y);
      continue;
    }
    for (int64_t j = 0; j < width; ++j) {
      float sum = 0;
      for (int64_t tap = 0; tap < taps; tap += 2)
        sum += weight[tap] * x[index[tap] * width + j] +
               weight[tap + 1] * x[index[tap + 1] * width + j];
      y[j] = sum;
    }
  }
}

}  // namespace

void BlendPair(const float* a, float a_weight, const float* b, float b_weight,
               bool accumulate, int64_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(BlendPairHere)(a, a_weight, b, b_weight, accumulate,
                                      count, y);
}

AxisResizer::AxisResizer(ResizePass pass, const AxisLanes& lanes,
                         size_t element_size)
    : taps(pass.taps),
      outer(lanes.outer),
      input(lanes.length),
      output(pass.output),
      item_bytes(lanes.inner * element_size),
      indices(std::move(pass.indices)),
      weights(pass.weights.begin(), pass.weights.end()) {
  if (lanes.inner == 1 && element_size == sizeof(float))
    HWY_DYNAMIC_DISPATCH(FindWindows)(*this);
}

void AxisResizer::Apply(const std::byte* x, std::byte* y) const {
  for (int64_t lane = 0; lane < outer;
       ++lane, x += input * item_bytes, y += output * item_bytes) {
    if (!windows.empty()) {
      HWY_DYNAMIC_DISPATCH(ApplyWindows)(*this,
                                         reinterpret_cast<const float*>(x),
                                         reinterpret_cast<float*>(y));
    } else if (taps > 1) {
      Interpolate(*this, reinterpret_cast<const float*>(x),
                  reinterpret_cast<float*>(y));
    } else {
      (item_bytes == 4   ? Pick<4>
       : item_bytes == 1 ? Pick<1>
       : item_bytes == 8 ? Pick<8>
                         : Pick<0>)(indices, item_bytes, x, y);
    }
  }
}

void AxisResizer::PickRows(const std::byte* x, absl::Span<const int64_t> rows,
                           std::byte* y) const {
  HWY_DYNAMIC_DISPATCH(PickRowsHere)(*this, reinterpret_cast<const float*>(x),
                                     rows, reinterpret_cast<float*>(y));
}

size_t AxisResizer::table_bytes() const {
  return indices.size() * (sizeof(int64_t) + sizeof(float)) +
         window_lanes.size() * (sizeof(int32_t) + sizeof(float));
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
