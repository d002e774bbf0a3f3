// Plain loops, which the compiler vectorises for each of Highway's targets.

#include "backends/onednn/exact_loops.h"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "backends/common/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/exact_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

template <typename T, UnaryKind kKind>
HWY_INLINE auto Apply(T x) {
  if constexpr (kKind == UnaryKind::kNot)
    return static_cast<uint8_t>(x == 0);
  else if constexpr (kKind == UnaryKind::kIsNaN)
    return static_cast<uint8_t>(std::isnan(x));
  else if constexpr (kKind == UnaryKind::kIsInf)
    return static_cast<uint8_t>(std::isinf(x));
  else if constexpr (kKind == UnaryKind::kSign)
    return static_cast<T>((x > 0) - (x < 0));
  else if constexpr (kKind == UnaryKind::kBitwiseNot)
    return ~x;
  else if constexpr (kKind == UnaryKind::kRelu)
    return x < 0 ? 0 : x;
  else
    return kKind == UnaryKind::kAbs && x >= 0
               ? x
               : Combine<T>(BinaryKind::kSub, 0, x);
}

template <typename T, UnaryKind kKind>
void Unary(const void* const* operands, void* result, int64_t count) {
  const T* x = static_cast<const T*>(operands[0]);
  auto* y = static_cast<decltype(Apply<T, kKind>(0))*>(result);
  for (int64_t i = 0; i < count; ++i) y[i] = Apply<T, kKind>(x[i]);
}

// A double's quotient truncates to the right integer while both operands fit
// its mantissa, and it is several times faster.
template <typename T>
HWY_INLINE T Divide(BinaryKind kind, T a, T b) {
  constexpr uint64_t kHalfRange = uint64_t{1} << 52;
  if (sizeof(T) == 8 && ((a + kHalfRange) | (b + kHalfRange)) >= 2 * kHalfRange)
    return Combine(kind, a, b);
  const auto truncated =
      static_cast<T>(static_cast<double>(a) / (b == -1 ? 1 : b));
  const T quotient = b == -1 ? Combine<T>(BinaryKind::kSub, 0, a) : truncated;
  if (kind == BinaryKind::kDiv) return quotient;
  const T rest = a - Combine(BinaryKind::kMul, quotient, b);
  return rest +
         (kind == BinaryKind::kMod && rest != 0 && (rest ^ b) < 0 ? b : 0);
}

template <typename T, BinaryKind kKind>
void Binary(const void* const* operands, void* result, int64_t count) {
  using Wide = std::conditional_t<sizeof(T) < 4, uint32_t, T>;
  const T* a = static_cast<const T*>(operands[0]);
  const T* b = static_cast<const T*>(operands[1]);
  auto* c =
      static_cast<std::conditional_t<IsComparison(kKind), uint8_t, T>*>(result);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (IsComparison(kKind)) {
      c[i] = Compare(kKind, a[i], b[i]);
    } else if constexpr (Divides(kKind) && std::is_integral_v<T>) {
      c[i] = Divide(kKind, a[i], b[i]);
    } else {
      c[i] = Combine<Wide>(kKind, a[i], b[i]);
    }
  }
}

template <typename T>
void Clip(const void* const* operands, void* result, int64_t count) {
  const T* x = static_cast<const T*>(operands[0]);
  const T low = *static_cast<const T*>(operands[1]);
  const T high = *static_cast<const T*>(operands[2]);
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(result)[i] =
        Combine(BinaryKind::kMin, Combine(BinaryKind::kMax, x[i], low), high);
  }
}

// Reads bytes, since a complex64 is less aligned than its size.
template <typename T>
void Select(const void* const* operands, void* result, int64_t count) {
  const auto* condition = static_cast<const uint8_t*>(operands[0]);
  const auto* a = static_cast<const std::byte*>(operands[1]);
  const auto* b = static_cast<const std::byte*>(operands[2]);
  for (int64_t i = 0; i < count; ++i) {
    T x, y;
    std::memcpy(&x, a + i * sizeof(T), sizeof(T));
    std::memcpy(&y, b + i * sizeof(T), sizeof(T));
    const T mask = condition[i] != 0 ? static_cast<T>(-1) : 0;
    const T chosen = y ^ ((x ^ y) & mask);
    std::memcpy(static_cast<std::byte*>(result) + i * sizeof(T), &chosen,
                sizeof(T));
  }
}

template <typename T, UnaryKind... kKinds>
ExactLoop UnaryAmong(UnaryKind kind) {
  ExactLoop loop = nullptr;
  ((loop = kind == kKinds ? Unary<T, kKinds> : loop), ...);
  return loop;
}

template <typename T, BinaryKind... kKinds>
ExactLoop BinaryOrComparison(BinaryKind kind) {
  using enum BinaryKind;
  ExactLoop loop = nullptr;
  ((loop = kind == kKinds ? Binary<T, kKinds> : loop), ...);
  switch (kind) {
    case kEqual:
      return Binary<T, kEqual>;
    case kLess:
      return Binary<T, kLess>;
    case kLessOrEqual:
      return Binary<T, kLessOrEqual>;
    case kGreater:
      return Binary<T, kGreater>;
    case kGreaterOrEqual:
      return Binary<T, kGreaterOrEqual>;
    default:
      return loop;
  }
}

ExactLoop FindUnaryLoopImpl(const UnaryOp& op, DataType type) {
  using enum UnaryKind;
  if (op.kind == kIsInf && (op.alpha == 0 || op.beta == 0)) return nullptr;
  switch (type) {
    case DataType::kBool:
      return UnaryAmong<uint8_t, kNot>(op.kind);
    case DataType::kFloat:
      return UnaryAmong<float, kIsNaN, kIsInf>(op.kind);
    case DataType::kInt32:
      return UnaryAmong<int32_t, kAbs, kNeg, kSign, kRelu, kBitwiseNot>(
          op.kind);
    case DataType::kInt64:
      return UnaryAmong<int64_t, kAbs, kNeg, kSign, kRelu, kBitwiseNot>(
          op.kind);
    default:
      return nullptr;
  }
}

template <typename T>
ExactLoop IntegerLoop(BinaryKind kind) {
  using enum BinaryKind;
  return BinaryOrComparison<T, kAdd, kSub, kMul, kDiv, kMin, kMax, kMod, kFmod,
                            kAnd, kOr, kXor>(kind);
}

ExactLoop FindBinaryLoopImpl(BinaryKind kind, DataType type) {
  using enum BinaryKind;
  switch (type) {
    case DataType::kBool:
    case DataType::kUint8:
      return BinaryOrComparison<uint8_t, kAnd, kOr, kXor>(kind);
    case DataType::kFloat:
      return BinaryOrComparison<float, kMod, kFmod>(kind);
    case DataType::kDouble:
      return BinaryOrComparison<double, kAdd, kSub, kMul, kDiv, kMin, kMax>(
          kind);
    case DataType::kInt32:
      return IntegerLoop<int32_t>(kind);
    case DataType::kInt64:
      return IntegerLoop<int64_t>(kind);
    default:
      return nullptr;
  }
}

ExactLoop FindClipLoopImpl(DataType type) {
  switch (type) {
    case DataType::kDouble:
      return Clip<double>;
    case DataType::kInt32:
      return Clip<int32_t>;
    case DataType::kInt64:
      return Clip<int64_t>;
    default:
      return nullptr;
  }
}

ExactLoop FindSelectLoopImpl(size_t element_size) {
  switch (element_size) {
    case 1:
      return Select<uint8_t>;
    case 2:
      return Select<uint16_t>;
    case 4:
      return Select<uint32_t>;
    case 8:
      return Select<uint64_t>;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(FindUnaryLoopImpl);
HWY_EXPORT(FindBinaryLoopImpl);
HWY_EXPORT(FindClipLoopImpl);
HWY_EXPORT(FindSelectLoopImpl);

ExactLoop FindUnaryLoop(const UnaryOp& op, DataType type) {
  return HWY_DYNAMIC_DISPATCH(FindUnaryLoopImpl)(op, type);
}

ExactLoop FindBinaryLoop(BinaryKind kind, DataType type) {
  return HWY_DYNAMIC_DISPATCH(FindBinaryLoopImpl)(kind, type);
}

ExactLoop FindClipLoop(DataType type) {
  return HWY_DYNAMIC_DISPATCH(FindClipLoopImpl)(type);
}

ExactLoop FindSelectLoop(size_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindSelectLoopImpl)(element_size);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
