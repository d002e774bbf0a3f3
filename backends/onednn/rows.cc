#include "backends/onednn/rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/rows.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kInFlight = 4;

// Combines `term(offset, count)` over the bundles and vectors of [0, size).
template <typename Combine, typename Term>
HWY_INLINE Floats Fold(int64_t size, float start, Combine combine, Term term) {
  WideFloats chains = {Splat(start), Splat(start), Splat(start), Splat(start)};
  ForEachBundle(size, [&]<typename Count>(int64_t i, Count count) HWY_ATTR {
    if constexpr (std::is_same_v<Count, WideLanes>) {
      [[clang::always_inline]] chains =
          EachPart(combine, chains, term(i, count));
    } else {
      [[clang::always_inline]] chains.a =
          combine(chains.a, hn::IfThenElse(hn::FirstN(FloatTag(), count),
                                           term(i, count), Splat(start)));
    }
  });
  return combine(combine(chains.a, chains.b), combine(chains.c, chains.d));
}

// A long row is summed in pieces, so that small terms are not lost in the
// total.
template <typename Term>
HWY_INLINE float Sum(int64_t size, Term term) {
  constexpr int64_t kPiece = 4096;
  double total = 0;
  for (int64_t first = 0; first < size; first += kPiece) {
    const auto add = [](Floats a, Floats b) HWY_ATTR { return a + b; };
    total +=
        hn::ReduceSum(FloatTag(), Fold(std::min(kPiece, size - first), 0, add,
                                       [&](int64_t i, auto count) HWY_ATTR {
                                         [[clang::always_inline]] return term(
                                             first + i, count);
                                       }));
  }
  return static_cast<float>(total);
}

// May lose a NaN.
template <typename Term>
HWY_INLINE float Largest(int64_t size, Term term) {
  const auto max = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
  return hn::ReduceMax(FloatTag(), Fold(size, -kInfinity, max, term));
}

template <int Count>
HWY_INLINE void DotColumns(const float* x, const float* matrix, int64_t stride,
                           int64_t depth, float* y) {
  Floats sums[Count];
  for (Floats& sum : sums) sum = Splat(0);
  ForEachVector(depth, [&](int64_t k, int64_t count) HWY_ATTR {
    const Floats value = LoadUpTo(x + k, count);
#pragma unroll
    for (int j = 0; j < Count; ++j)
      sums[j] =
          hn::MulAdd(value, LoadUpTo(matrix + j * stride + k, count), sums[j]);
  });
#pragma unroll
  for (int j = 0; j < Count; ++j) y[j] = hn::ReduceSum(FloatTag(), sums[j]);
}

template <int Vectors>
HWY_INLINE void CombineRows(const float* x, const float* matrix, int64_t stride,
                            IndexRange rows, int64_t count, float* y) {
  Floats sums[Vectors];
#pragma unroll
  for (int v = 0; v < Vectors; ++v)
    sums[v] = rows.begin == 0 ? Splat(0) : LoadUpTo(y + v * kFloatLanes, count);
  for (int64_t k = rows.begin; k < rows.end; ++k) {
#pragma unroll
    for (int v = 0; v < Vectors; ++v)
      sums[v] = hn::MulAdd(
          Splat(x[k]), LoadUpTo(matrix + k * stride + v * kFloatLanes, count),
          sums[v]);
  }
#pragma unroll
  for (int v = 0; v < Vectors; ++v)
    StoreUpTo(sums[v], y + v * kFloatLanes, count);
}

}  // namespace

void MultiplyVectorHere(const float* x, MatrixView matrix, int64_t depth,
                        int64_t columns, float* y) {
  if (matrix.row_stride == 1 && (matrix.column_stride != 1 || columns == 1)) {
    int64_t j = 0;
    for (; j + kInFlight <= columns; j += kInFlight)
      DotColumns<kInFlight>(x, matrix.data + j * matrix.column_stride,
                            matrix.column_stride, depth, y + j);
    static_assert(kInFlight == 4);
    if (const int64_t left = columns - j; left > 0) {
      (left == 3   ? DotColumns<3>
       : left == 2 ? DotColumns<2>
                   : DotColumns<1>)(x, matrix.data + j * matrix.column_stride,
                                    matrix.column_stride, depth, y + j);
    }
    return;
  }
  // Few enough rows at once for the processor to follow each as a stream.
  constexpr int64_t kRowsAtOnce = 16;
  int64_t k = 0;
  do {
    const IndexRange rows = {k, std::min(k + kRowsAtOnce, depth)};
    int64_t j = 0;
    for (; j + kInFlight * kFloatLanes <= columns; j += kInFlight * kFloatLanes)
      CombineRows<kInFlight>(x, matrix.data + j, matrix.row_stride, rows,
                             kFloatLanes, y + j);
    for (; j < columns; j += kFloatLanes)
      CombineRows<1>(x, matrix.data + j, matrix.row_stride, rows, columns - j,
                     y + j);
  } while ((k += kRowsAtOnce) < depth);
}

RowExponentials ExponentiateHere(const float* input, float scale,
                                 const float* mask, int64_t size, float* y) {
  const auto score = [=](int64_t i, auto count) HWY_ATTR {
    const auto x = LoadUpTo(input + i, count) * Splat(scale);
    return mask != nullptr ? x + LoadUpTo(mask + i, count) : x;
  };
  // A NaN that the maximum loses still reaches the sum.
  const float largest = Largest(size, score);
  const float sum = Sum(size, [=](int64_t i, auto count) HWY_ATTR {
    const auto exponential = NormalExp(score(i, count) - Splat(largest));
    StoreUpTo(exponential, y + i, count);
    return exponential;
  });
  return {largest, sum};
}

void LogSoftmaxRowHere(const float* x, int64_t size, float* y) {
  const auto load = [x](int64_t i, auto count)
                        HWY_ATTR { return LoadUpTo(x + i, count); };
  const Floats largest = Splat(Largest(size, load));
  const Floats log_sum =
      Log(Splat(Sum(size, [=](int64_t i, auto count) HWY_ATTR {
        return NormalExp(load(i, count) - largest);
      })));
  ForEachBundle(size, [=](int64_t i, auto count) HWY_ATTR {
    StoreUpTo(load(i, count) - largest - log_sum, y + i, count);
  });
}

void ScaleRowHere(const float* x, float factor, float offset, int64_t size,
                  float* y) {
  ForEachBundle(size, [=](int64_t i, auto count) HWY_ATTR {
    StoreUpTo(
        wide::MulAdd(LoadUpTo(x + i, count), Splat(factor), Splat(offset)),
        y + i, count);
  });
}

float SumRowHere(const float* x, int64_t size) {
  return Sum(size, [x](int64_t i, auto count)
                       HWY_ATTR { return LoadUpTo(x + i, count); });
}

bool AllFiniteHere(const float* x, int64_t size) {
  return Sum(size, [x](int64_t i, auto count) HWY_ATTR {
           return LoadUpTo(x + i, count) * Splat(0);
         }) == 0;
}

int64_t FindBeyondHere(const float* x, int64_t size, float bar, bool above) {
  const FloatTag d;
  for (int64_t i = 0; i < size; i += kFloatLanes) {
    const Floats values = LoadUpTo(x + i, size - i);
    const auto within = above ? values <= Splat(bar) : values >= Splat(bar);
    if (!hn::AllTrue(d, within))
      return std::min<int64_t>(i + hn::FindKnownFirstTrue(d, hn::Not(within)),
                               size);
  }
  return size;
}

RowStatistics NormalizeRowHere(const float* x, const float* scale,
                               const float* bias, int64_t size, float epsilon,
                               bool rms, float* y) {
  const float mean = rms ? 0 : SumRowHere(x, size) / static_cast<float>(size);
  const auto centred = [=](int64_t i, auto count) HWY_ATTR {
    return LoadUpTo(x + i, count) - Splat(mean);
  };
  const float squares = Sum(size, [=](int64_t i, auto count) HWY_ATTR {
    return centred(i, count) * centred(i, count);
  });
  const float inverse_deviation =
      1 / std::sqrt(squares / static_cast<float>(size) + epsilon);
  ForEachBundle(size, [=](int64_t i, auto count) HWY_ATTR {
    const auto scaled = centred(i, count) * Splat(inverse_deviation) *
                        LoadUpTo(scale + i, count);
    StoreUpTo(bias != nullptr ? scaled + LoadUpTo(bias + i, count) : scaled,
              y + i, count);
  });
  return {mean, inverse_deviation};
}

void SoftmaxColumnsHere(const float* x, int64_t length, int64_t stride,
                        int64_t columns, bool log, float* y) {
  ForEachVector(columns, [=](int64_t column, int64_t count) HWY_ATTR {
    const int64_t end = column + length * stride;
    Floats largest = Splat(-kInfinity);
    for (int64_t i = column; i < end; i += stride)
      largest = hn::Max(largest, LoadUpTo(x + i, count));
    Floats sum = Splat(0);
    for (int64_t i = column; i < end; i += stride) {
      const Floats shifted = LoadUpTo(x + i, count) - largest;
      const Floats exponential = NormalExp(shifted);
      StoreUpTo(log ? shifted : exponential, y + i, count);
      sum += exponential;
    }
    const Floats factor = log ? Splat(1) : Splat(1) / sum;
    const Floats offset = log ? hn::Neg(Log(sum)) : Splat(0);
    for (int64_t i = column; i < end; i += stride)
      StoreUpTo(hn::MulAdd(LoadUpTo(y + i, count), factor, offset), y + i,
                count);
  });
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyVectorHere);
HWY_EXPORT(ExponentiateHere);
HWY_EXPORT(LogSoftmaxRowHere);
HWY_EXPORT(ScaleRowHere);
HWY_EXPORT(SumRowHere);
HWY_EXPORT(AllFiniteHere);
HWY_EXPORT(FindBeyondHere);
HWY_EXPORT(NormalizeRowHere);
HWY_EXPORT(SoftmaxColumnsHere);

void MultiplyVector(const float* x, MatrixView matrix, int64_t depth,
                    int64_t columns, float* y) {
  HWY_DYNAMIC_DISPATCH(MultiplyVectorHere)(x, matrix, depth, columns, y);
}
RowExponentials Exponentiate(const float* input, float scale, const float* mask,
                             int64_t size, float* y) {
  return HWY_DYNAMIC_DISPATCH(ExponentiateHere)(input, scale, mask, size, y);
}
void LogSoftmaxRow(const float* x, int64_t size, float* y) {
  HWY_DYNAMIC_DISPATCH(LogSoftmaxRowHere)(x, size, y);
}
void ScaleRow(const float* x, float factor, float offset, int64_t size,
              float* y) {
  HWY_DYNAMIC_DISPATCH(ScaleRowHere)(x, factor, offset, size, y);
}
float SumRow(const float* x, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(SumRowHere)(x, size);
}
bool AllFinite(const float* x, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(AllFiniteHere)(x, size);
}
int64_t FindBeyond(const float* x, int64_t size, float bar, bool above) {
  return HWY_DYNAMIC_DISPATCH(FindBeyondHere)(x, size, bar, above);
}
RowStatistics NormalizeRow(const float* x, const float* scale,
                           const float* bias, int64_t size, float epsilon,
                           bool rms, float* y) {
  return HWY_DYNAMIC_DISPATCH(NormalizeRowHere)(x, scale, bias, size, epsilon,
                                                rms, y);
}
void SoftmaxColumns(const float* x, int64_t length, int64_t stride,
                    int64_t columns, bool log, float* y) {
  HWY_DYNAMIC_DISPATCH(SoftmaxColumnsHere)(x, length, stride, columns, log, y);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
