#include "runtime/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "backends/common/arithmetic.h"
#include "backends/reference/families.h"
#include "backends/reference/walk.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double Apply(const UnaryOp& op, double x) {
  using enum UnaryKind;
  const double alpha = op.alpha;
  const double beta = op.beta;
  if (op.kind == kIsNaN) return std::isnan(x);
  if (op.kind == kIsInf) return std::isinf(x) && (x > 0 ? alpha : beta) != 0;
  if (std::isnan(x)) return x;
  switch (op.kind) {
    case kAbs:
      return std::abs(x);
    case kAcos:
      return std::acos(x);
    case kAcosh:
      return std::acosh(x);
    case kAsin:
      return std::asin(x);
    case kAsinh:
      return std::asinh(x);
    case kAtan:
      return std::atan(x);
    case kAtanh:
      return std::atanh(x);
    case kCeil:
      return std::ceil(x);
    case kCelu:
      return x > 0 ? x : alpha * std::expm1(x / alpha);
    case kCos:
      return std::cos(x);
    case kCosh:
      return std::cosh(x);
    case kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case kErf:
      return std::erf(x);
    case kExp:
      return std::exp(x);
    case kFloor:
      return std::floor(x);
    case kGelu:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case kGeluTanh:
      return x * Sigmoid(2 * std::sqrt(2 / std::numbers::pi) *
                         (x + 0.044715 * x * x * x));
    case kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case kHardSwish:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kLog:
      return std::log(x);
    case kMish:
      return x * std::tanh(Softplus(x));
    case kNeg:
      return -x;
    case kNot:
      return x == 0;
    case kReciprocal:
      return 1 / x;
    case kRelu:
      return std::max(x, 0.0);
    case kRound:
      return std::nearbyint(x);
    case kSelu:
      return beta * (x < 0 ? alpha * std::expm1(x) : x);
    case kShrink:
      return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case kSigmoid:
      return Sigmoid(x);
    case kSign:
      return (x > 0) - (x < 0);
    case kSin:
      return std::sin(x);
    case kSinh:
      return std::sinh(x);
    case kSoftplus:
      return Softplus(x);
    case kSoftsign:
      return x / (1 + std::abs(x));
    case kSqrt:
      return std::sqrt(x);
    case kSwish:
      return x * Sigmoid(alpha * x);
    case kTan:
      return std::tan(x);
    case kTanh:
      return std::tanh(x);
    case kThresholdedRelu:
      return x > alpha ? x : 0;
    case kBitwiseNot:
    case kIsInf:
    case kIsNaN:
      break;
  }
  return x;
}

// The kinds for which a double would lose the low bits of a large integer.
template <typename T>
T ApplyExactly(const UnaryOp& op, T x) {
  const auto real = static_cast<double>(x);
  const T negated = Combine<T>(BinaryKind::kSub, 0, x);
  switch (op.kind) {
    case UnaryKind::kAbs:
      return real < 0 ? negated : x;
    case UnaryKind::kNeg:
      return negated;
    case UnaryKind::kRelu:
      return real < 0 ? 0 : x;
    case UnaryKind::kBitwiseNot:
      return ~x;
    default:
      break;
  }
  const bool shifts = op.kind == UnaryKind::kShrink &&
                      op.beta == std::trunc(op.beta) &&
                      std::abs(op.beta) < 0x1p62f;
  if (shifts && (real < -op.alpha || real > op.alpha)) {
    return Combine<T>(real < -op.alpha ? BinaryKind::kAdd : BinaryKind::kSub, x,
                      static_cast<int64_t>(op.beta));
  }
  const double rounded = Apply(op, real);
  T result = 0;
  ConvertElements(DataType::kDouble, &rounded, DataTypeOf<T>(), &result, 1);
  return result;
}

absl::Status RunUnary(const UnaryOp& op, RunContext& context) {
  WithWideType(context.type(0), [&]<typename T>(T) {
    std::vector<T> values = ReadAs<T>(context.input(0));
    for (T& value : values) {
      if constexpr (std::is_floating_point_v<T>) {
        value = Apply(op, value);
      } else {
        value = ApplyExactly(op, value);
      }
    }
    WriteFrom(values, context.output(0));
  });
  return absl::OkStatus();
}

// Writes function(a, b) of the broadcast operands to the output.
template <typename T, typename Function>
void MapPairs(RunContext& context, const T* a, const T* b, Function function) {
  const Tensor& result = context.output(0);
  Walk left = Walk::Broadcast(context.shape(0), result.shape());
  Walk right = Walk::Broadcast(context.shape(1), result.shape());
  std::vector<decltype(function(*a, *b))> values(result.size());
  for (auto& value : values) value = function(a[left.Next()], b[right.Next()]);
  WriteFrom(values, result);
}

template <typename T>
void CompareAll(BinaryKind kind, RunContext& context, const T* a, const T* b) {
  MapPairs(context, a, b, [kind](const T& x, const T& y) -> uint8_t {
    return Compare(kind, x, y);
  });
}

absl::Status RunPow(RunContext& context) {
  if (IsFloating(context.type(0)) || IsFloating(context.type(1))) {
    MapPairs(
        context, ReadAs<double>(context.input(0)).data(),
        ReadAs<double>(context.input(1)).data(),
        [](double base, double exponent) { return std::pow(base, exponent); });
    return absl::OkStatus();
  }
  const bool is_signed = IsSignedInteger(context.type(1));
  bool divides_by_zero = false;
  const auto power = [&](int64_t base, int64_t exponent) -> uint64_t {
    if (is_signed && exponent < 0 && base != 1 && base != -1) {
      divides_by_zero |= base == 0;
      return 0;
    }
    uint64_t result = 1;
    for (uint64_t square = base, bits = exponent; bits != 0;
         square *= square, bits >>= 1) {
      if (bits & 1) result *= square;
    }
    return result;
  };
  MapPairs(context, ReadAs<int64_t>(context.input(0)).data(),
           ReadAs<int64_t>(context.input(1)).data(), power);
  return divides_by_zero ? DivisionByZero() : absl::OkStatus();
}

absl::Status RunBinary(const BinaryOp& op, RunContext& context) {
  if (op.kind == BinaryKind::kPow) return RunPow(context);
  if (context.type(0) == DataType::kString) {
    CompareAll(op.kind, context, context.input(0).data<std::string>(),
               context.input(1).data<std::string>());
    return absl::OkStatus();
  }
  return WithWideType(context.type(0), [&]<typename T>(T zero) {
    const std::vector<T> a = ReadAs<T>(context.input(0));
    const std::vector<T> b = ReadAs<T>(context.input(1));
    if (std::is_integral_v<T> && Divides(op.kind) &&
        std::ranges::find(b, zero) != b.end())
      return DivisionByZero();
    if (IsComparison(op.kind)) {
      CompareAll(op.kind, context, a.data(), b.data());
    } else {
      MapPairs(context, a.data(), b.data(),
               [&](T x, T y) { return Combine(op.kind, x, y); });
    }
    return absl::OkStatus();
  });
}

absl::Status RunClip(const ClipOp& /*op*/, RunContext& context) {
  WithWideType(context.type(0), [&]<typename T>(T) {
    std::vector<T> values = ReadAs<T>(context.input(0));
    for (const int input : {1, 2}) {
      if (!context.has_input(input)) continue;
      const T bound = ElementAs<T>(context.input(input));
      for (T& value : values)
        value = Combine(input == 1 ? BinaryKind::kMax : BinaryKind::kMin, value,
                        bound);
    }
    WriteFrom(values, context.output(0));
  });
  return absl::OkStatus();
}

absl::Status RunWhere(const WhereOp& /*op*/, RunContext& context) {
  const Tensor& result = context.output(0);
  Walk conditions = Walk::Broadcast(context.shape(0), result.shape());
  Walk left = Walk::Broadcast(context.shape(1), result.shape());
  Walk right = Walk::Broadcast(context.shape(2), result.shape());
  for (int64_t i = 0; i < result.size(); ++i) {
    const bool holds = context.input(0).data<uint8_t>()[conditions.Next()] != 0;
    const int64_t x = left.Next();
    const int64_t y = right.Next();
    CopyElements(context.input(holds ? 1 : 2), holds ? x : y, result, i, 1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddElementwiseKernels(KernelTable& table) {
  table.Add(RunBinary);
  table.Add(RunClip);
  table.Add(RunUnary);
  table.Add(RunWhere);
}

}  // namespace ortolan::reference
