#include "backends/onednn/cast.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "backends/onednn/families.h"
#include "runtime/ops/cast.h"
#include "runtime/tensor/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kChunk = 1024;

// A bool is read as the byte that it is.
template <typename From, typename To>
void Convert(const void* from, void* to, int64_t count) {
  const From* source = static_cast<const From*>(from);
  To* destination = static_cast<To*>(to);
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    // Only numbers that fit an int32_t convert as C++ has it.
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t end = std::min(done + kChunk, count);
      int32_t outliers = 0;
      for (int64_t i = done; i < end; ++i) {
        const bool fits = std::abs(source[i]) < From{0x1p31};
        outliers |= !fits;
        destination[i] =
            static_cast<To>(static_cast<int32_t>(fits ? source[i] : 0));
      }
      if (outliers != 0)
        ConvertElements(DataTypeOf<From>(), source + done, DataTypeOf<To>(),
                        destination + done, end - done);
    }
  } else {
    for (int64_t i = 0; i < count; ++i)
      destination[i] = static_cast<To>(source[i]);
  }
}

// Calls `body(d, position)` on whole vectors of floats, and then on single
// ones.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t count, Body body) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(d, i);
  for (; i < count; ++i) body(hn::CappedTag<float, 1>(), i);
}

// Without F16C, Highway emulates float16, and does not keep infinity or NaN.
constexpr bool kHasFloat16 = HWY_TARGET <= HWY_AVX2;

template <typename Half>
void Widen(const void* from, void* to, int64_t count) {
  if (!kHasFloat16 && std::is_same_v<Half, hwy::float16_t>)
    return ConvertElements(DataType::kFloat16, from, DataType::kFloat, to,
                           count);
  ForEachVector(count, [=](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<Half, decltype(d)> half;
    hn::StoreU(
        hn::PromoteTo(d, hn::LoadU(half, static_cast<const Half*>(from) + i)),
        d, static_cast<float*>(to) + i);
  });
}

void NarrowToFloat16(const void* from, void* to, int64_t count) {
  if (!kHasFloat16)
    return ConvertElements(DataType::kFloat, from, DataType::kFloat16, to,
                           count);
  ForEachVector(count, [=](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<hwy::float16_t, decltype(d)> half;
    hn::StoreU(
        hn::DemoteTo(half, hn::LoadU(d, static_cast<const float*>(from) + i)),
        half, static_cast<hwy::float16_t*>(to) + i);
  });
}

// On the bits, since the processor's own conversion flushes subnormals.
void NarrowToBfloat16(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float value = static_cast<const float*>(from)[i];
    const auto bits = std::bit_cast<uint32_t>(value);
    static_cast<uint16_t*>(to)[i] =
        (std::isnan(value) ? bits | 0x400000
                           : bits + 0x7fff + (bits >> 16 & 1)) >>
        16;
  }
}

template <CastLoop kToFloat, size_t kFromSize, CastLoop kFromFloat,
          size_t kToSize>
void ThroughFloat(const void* from, void* to, int64_t count) {
  float buffer[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    kToFloat(static_cast<const std::byte*>(from) + done * kFromSize, buffer,
             size);
    kFromFloat(buffer, static_cast<std::byte*>(to) + done * kToSize, size);
  }
}

template <typename From>
CastLoop FindFrom(DataType to) {
  constexpr bool kIsFloat = std::is_same_v<From, float>;
  switch (to) {
    case DataType::kBool:
      return Convert<From, bool>;
    case DataType::kDouble:
      return Convert<From, double>;
    case DataType::kFloat:
      return Convert<From, float>;
    case DataType::kInt32:
      return Convert<From, int32_t>;
    case DataType::kInt64:
      return Convert<From, int64_t>;
    case DataType::kInt8:
    case DataType::kUint8:
      return Convert<From, uint8_t>;
    case DataType::kFloat16:
      // Any integer that a float would round is beyond float16 anyway.
      if constexpr (std::is_integral_v<From>)
        return ThroughFloat<Convert<From, float>, sizeof(From), NarrowToFloat16,
                            2>;
      return kIsFloat ? NarrowToFloat16 : nullptr;
    case DataType::kBfloat16:
      return kIsFloat ? NarrowToBfloat16 : nullptr;
    default:
      return nullptr;
  }
}

template <typename Half>
CastLoop FindFromHalf(DataType to) {
  switch (to) {
    case DataType::kFloat:
      return Widen<Half>;
    case DataType::kBool:
      return ThroughFloat<Widen<Half>, 2, Convert<float, bool>, 1>;
    case DataType::kInt32:
      return ThroughFloat<Widen<Half>, 2, Convert<float, int32_t>, 4>;
    case DataType::kInt64:
      return ThroughFloat<Widen<Half>, 2, Convert<float, int64_t>, 8>;
    default:
      return nullptr;
  }
}

CastLoop FindCastLoopImpl(DataType from, DataType to) {
  switch (from) {
    case DataType::kBool:
    case DataType::kUint8:
      return FindFrom<uint8_t>(to);
    case DataType::kInt8:
      return FindFrom<int8_t>(to);
    case DataType::kInt32:
      return FindFrom<int32_t>(to);
    case DataType::kInt64:
      return FindFrom<int64_t>(to);
    case DataType::kFloat:
      return FindFrom<float>(to);
    case DataType::kDouble:
      return FindFrom<double>(to);
    case DataType::kFloat16:
      return FindFromHalf<hwy::float16_t>(to);
    case DataType::kBfloat16:
      return FindFromHalf<hwy::bfloat16_t>(to);
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(FindCastLoopImpl);

absl::StatusOr<Kernel> CreateCast(const CastOp& /*op*/,
                                  const KernelRequest& request) {
  const DataType from = request.type(0);
  const DataType to = request.output_type(0);
  const CastLoop loop = FindCastLoop(from, to);
  if (loop == nullptr)
    return Unsupported("no tuned cast from ", from, " to ", to);
  return SimpleKernel([loop, from_size = ElementSize(from),
                       to_size = ElementSize(to)](RunContext& context) {
    const int64_t count = context.input(0).size();
    context.ParallelRanges(CeilDiv(count, 64), 32, [&](IndexRange groups, int) {
      const int64_t begin = groups.begin * 64;
      loop(context.input(0).data() + begin * from_size,
           context.output(0).mutable_data() + begin * to_size,
           std::min(groups.end * 64, count) - begin);
    });
    return absl::OkStatus();
  });
}

}  // namespace

CastLoop FindCastLoop(DataType from, DataType to) {
  return HWY_DYNAMIC_DISPATCH(FindCastLoopImpl)(from, to);
}

void AddCastKernels(KernelTable& table) { table.Add(CreateCast); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
