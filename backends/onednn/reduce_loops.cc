#include "backends/onednn/reduce_loops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/reduce_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T, ReduceKind kKind>
struct Reducer {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Limits = std::numeric_limits<T>;
  static constexpr bool kFloating = std::is_floating_point_v<T>;
  static constexpr bool kExtreme =
      kKind == ReduceKind::kMax || kKind == ReduceKind::kMin;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int64_t kJoinedRows = 2 * kLanes;

  static constexpr T Identity() {
    if (kKind == ReduceKind::kMax)
      return kFloating ? -Limits::infinity() : Limits::min();
    if (kKind == ReduceKind::kMin)
      return kFloating ? Limits::infinity() : Limits::max();
    return kKind == ReduceKind::kProd ? 1 : 0;
  }

  template <class Vector>
  static HWY_INLINE Vector Merge(Vector a, Vector b) {
    if constexpr (kExtreme && kFloating) {
      // On x86, the second operand wins an unordered comparison.
      return hn::IfThenElse(
          hn::IsNaN(b), b,
          kKind == ReduceKind::kMax ? hn::Max(b, a) : hn::Min(b, a));
    } else if constexpr (kExtreme) {
      return kKind == ReduceKind::kMax ? hn::Max(a, b) : hn::Min(a, b);
    } else if constexpr (kKind == ReduceKind::kProd) {
      return hn::Mul(a, b);
    } else {
      return hn::Add(a, b);
    }
  }

  static HWY_INLINE V Take(V total, V x) {
    if constexpr (kKind == ReduceKind::kL1)
      return hn::Add(total, hn::Abs(x));
    else if constexpr (kKind == ReduceKind::kSumSquare)
      return hn::MulAdd(x, x, total);
    else
      return Merge(total, x);
  }

  template <class Tag>
  static HWY_INLINE T MergeLanes(Tag d, hn::Vec<Tag> v) {
    if constexpr (hn::MaxLanes(Tag()) == 1) {
      return hn::GetLane(v);
    } else {
      const hn::Half<Tag> half;
      return MergeLanes(half,
                        Merge(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
    }
  }

  static HWY_INLINE T Row(const T* x, int64_t length) {
    const D d;
    const V identity = hn::Set(d, Identity());
    V total = identity;
    int64_t i = 0;
    if (length >= 4 * kLanes) {
      V second = identity, third = identity, fourth = identity;
      for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
        total = Take(total, hn::LoadU(d, x + i));
        second = Take(second, hn::LoadU(d, x + i + kLanes));
        third = Take(third, hn::LoadU(d, x + i + 2 * kLanes));
        fourth = Take(fourth, hn::LoadU(d, x + i + 3 * kLanes));
      }
      total = Merge(Merge(total, second), Merge(third, fourth));
    }
    for (; i + kLanes <= length; i += kLanes)
      total = Take(total, hn::LoadU(d, x + i));
    if (i < length)
      total = Take(total, hn::LoadNOr(identity, d, x + i, length - i));
    return MergeLanes(d, total);
  }

  static void Rows(const void* from, int64_t rows, int64_t length, void* to) {
    for (int64_t row = 0; row < rows; ++row)
      static_cast<T*>(to)[row] =
          Row(static_cast<const T*>(from) + row * length, length);
  }

  // Takes many rows as one, to fill the vectors, and then merges those.
  static void NarrowColumns(const T* x, int64_t length, int64_t width, T* to) {
    constexpr ReduceKind kMerge =
        kKind == ReduceKind::kL1 || kKind == ReduceKind::kSumSquare
            ? ReduceKind::kSum
            : kKind;
    T partial[(kJoinedRows + 1) * kLanes];
    const int64_t joined = kJoinedRows * width;
    Columns(x, length / kJoinedRows, joined, joined, partial);
    Columns(x + length / kJoinedRows * joined, length % kJoinedRows, width,
            width, partial + joined);
    Reducer<T, kMerge>::Columns(partial, kJoinedRows + 1, width, width, to);
  }

  // Takes a few rows at a time across the whole width, to read memory in order.
  static void Columns(const void* from, int64_t length, int64_t width,
                      int64_t stride, void* to) {
    T* totals = static_cast<T*>(to);
    if (width < kLanes && stride == width && length >= 4 * kJoinedRows)
      return NarrowColumns(static_cast<const T*>(from), length, width, totals);
    const D d;
    const V identity = hn::Set(d, Identity());
    const int64_t band = width <= 4 * kLanes ? std::max<int64_t>(length, 1) : 8;
    for (int64_t top = 0; top == 0 || top < length; top += band) {
      const T* x = static_cast<const T*>(from) + top * stride;
      const int64_t rows = std::min(band, length - top);
      const auto start = [&](int64_t at) HWY_ATTR {
        return top == 0 ? identity : hn::LoadU(d, totals + at);
      };
      int64_t i = 0;
      for (; i + 2 * kLanes <= width; i += 2 * kLanes) {
        V left = start(i), right = start(i + kLanes);
        for (int64_t row = 0; row < rows; ++row) {
          left = Take(left, hn::LoadU(d, x + row * stride + i));
          right = Take(right, hn::LoadU(d, x + row * stride + i + kLanes));
        }
        hn::StoreU(left, d, totals + i);
        hn::StoreU(right, d, totals + i + kLanes);
      }
      for (; i < width; i += kLanes) {
        const int64_t count = std::min(kLanes, width - i);
        V total = top == 0 ? identity : hn::LoadN(d, totals + i, count);
        for (int64_t row = 0; row < rows; ++row)
          total = Take(total, hn::LoadN(d, x + row * stride + i, count));
        hn::StoreN(total, d, totals + i, count);
      }
    }
  }

  // The first position of the extreme, which is NaN if there is one.
  static void ArgRows(const void* from, int64_t rows, int64_t length,
                      void* to) {
    const D d;
    for (int64_t row = 0; row < rows; ++row) {
      const T* x = static_cast<const T*>(from) + row * length;
      const V best = hn::Set(d, Row(x, length));
      int64_t i = 0;
      intptr_t lane = -1;
      for (; lane < 0 && i < length; i += kLanes) {
        const V v = i + kLanes <= length
                        ? hn::LoadU(d, x + i)
                        : hn::LoadNOr(best, d, x + i, length - i);
        lane = hn::FindFirstTrue(
            d, hn::Or(hn::Eq(v, best), hn::Not(hn::Eq(v, v))));
      }
      static_cast<int64_t*>(to)[row] = i - kLanes + lane;
    }
  }

  static void ArgColumns(const void* from, int64_t length, int64_t width,
                         int64_t stride, void* to) {
    constexpr int64_t kBlock = 512;
    const D d;
    const hn::RebindToSigned<D> di;
    using Index = hn::TFromD<decltype(di)>;
    HWY_ALIGN T best[kBlock];
    HWY_ALIGN Index where[kBlock];
    for (int64_t left = 0; left < width; left += kBlock) {
      const int64_t count = std::min(kBlock, width - left);
      for (int64_t row = 0; row < length; ++row) {
        const T* x = static_cast<const T*>(from) + row * stride + left;
        const auto position = hn::Set(di, static_cast<Index>(row));
        for (int64_t i = 0; i < count; i += kLanes) {
          const V value = i + kLanes <= count ? hn::LoadU(d, x + i)
                                              : hn::LoadN(d, x + i, count - i);
          if (row == 0) {
            hn::Store(value, d, best + i);
            hn::Store(position, di, where + i);
            continue;
          }
          const V old = hn::Load(d, best + i);
          const auto wins =
              hn::AndNot(kKind == ReduceKind::kMax ? hn::Le(value, old)
                                                   : hn::Ge(value, old),
                         hn::Eq(old, old));
          hn::Store(hn::IfThenElse(wins, value, old), d, best + i);
          hn::Store(hn::IfThenElse(hn::RebindMask(di, wins), position,
                                   hn::Load(di, where + i)),
                    di, where + i);
        }
      }
      std::copy_n(where, count, static_cast<int64_t*>(to) + left);
    }
  }
};

template <typename Byte>
void SumByteRows(const void* from, int64_t rows, int64_t length, void* to) {
  const hn::ScalableTag<Byte> d;
  const hn::RepartitionToWideX3<decltype(d)> wide;
  const int64_t lanes = hn::Lanes(d);
  const Byte* x = static_cast<const Byte*>(from);
  for (int64_t row = 0; row < rows; ++row, x += length) {
    auto sums = hn::Zero(wide);
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes)
      sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(d, x + i)));
    sums = hn::Add(sums, hn::SumsOf8(hn::LoadN(d, x + i, length - i)));
    static_cast<float*>(to)[row] =
        static_cast<float>(hn::ReduceSum(wide, sums));
  }
}

template <typename Byte>
void SumByteColumns(const void* from, int64_t length, int64_t width,
                    int64_t stride, void* to) {
  const hn::ScalableTag<int32_t> d;
  const hn::RebindToFloat<decltype(d)> floats;
  const hn::Rebind<Byte, decltype(d)> bytes;
  const int64_t lanes = hn::Lanes(d);
  const Byte* x = static_cast<const Byte*>(from);
  for (int64_t i = 0; i < width; i += lanes) {
    auto sums = hn::Zero(d);
    for (int64_t at = i; at < i + length * stride; at += stride)
      sums = hn::Add(
          sums, hn::PromoteTo(d, i + lanes <= width
                                     ? hn::LoadU(bytes, x + at)
                                     : hn::LoadN(bytes, x + at, width - i)));
    hn::StoreN(hn::ConvertTo(floats, sums), floats, static_cast<float*>(to) + i,
               width - i);
  }
}

void FindByteSumLoopsImpl(DataType type, ReduceLoops& loops) {
  loops = type == DataType::kInt8
              ? ReduceLoops{SumByteRows<int8_t>, SumByteColumns<int8_t>}
              : ReduceLoops{SumByteRows<uint8_t>, SumByteColumns<uint8_t>};
}

template <typename T, ReduceKind... kKinds>
ReduceLoops Among(ReduceKind kind) {
  ReduceLoops loops;
  ((loops = kind == kKinds ? ReduceLoops{Reducer<T, kKinds>::Rows,
                                         Reducer<T, kKinds>::Columns}
                           : loops),
   ...);
  return loops;
}

void FindReduceLoopsImpl(ReduceKind kind, DataType type, ReduceLoops& loops) {
  using enum ReduceKind;
  if (type == DataType::kFloat)
    loops = Among<float, kSum, kProd, kMax, kMin, kL1, kSumSquare>(kind);
  if (type == DataType::kDouble)
    loops = Among<double, kSum, kProd, kMax, kMin, kL1, kSumSquare>(kind);
  if (type == DataType::kInt32)
    loops = Among<int32_t, kSum, kProd, kMax, kMin>(kind);
  if (type == DataType::kInt64)
    loops = Among<int64_t, kSum, kProd, kMax, kMin>(kind);
  if (type == DataType::kUint8 || type == DataType::kBool)
    loops = Among<uint8_t, kMax, kMin>(kind);
}

template <typename T>
ReduceLoops ArgLoops(bool largest) {
  using Max = Reducer<T, ReduceKind::kMax>;
  using Min = Reducer<T, ReduceKind::kMin>;
  return largest ? ReduceLoops{Max::ArgRows, Max::ArgColumns}
                 : ReduceLoops{Min::ArgRows, Min::ArgColumns};
}

void FindArgReduceLoopsImpl(bool largest, DataType type, ReduceLoops& loops) {
  if (type == DataType::kFloat) loops = ArgLoops<float>(largest);
  if (type == DataType::kDouble) loops = ArgLoops<double>(largest);
  if (type == DataType::kInt32) loops = ArgLoops<int32_t>(largest);
  if (type == DataType::kInt64) loops = ArgLoops<int64_t>(largest);
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(FindReduceLoopsImpl);
HWY_EXPORT(FindArgReduceLoopsImpl);
HWY_EXPORT(FindByteSumLoopsImpl);

ReduceLoops FindByteSumLoops(DataType type) {
  ReduceLoops loops;
  HWY_DYNAMIC_DISPATCH(FindByteSumLoopsImpl)(type, loops);
  return loops;
}

ReduceLoops FindReduceLoops(ReduceKind kind, DataType type) {
  ReduceLoops loops;
  HWY_DYNAMIC_DISPATCH(FindReduceLoopsImpl)(kind, type, loops);
  return loops;
}

ReduceLoops FindArgReduceLoops(bool largest, DataType type) {
  ReduceLoops loops;
  HWY_DYNAMIC_DISPATCH(FindArgReduceLoopsImpl)(largest, type, loops);
  return loops;
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
