#include "backends/onednn/operation_kernels.h"

#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/operation_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/vector_math-inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// `Function` takes bundles too, or only vectors.
template <typename Function, typename... Arguments>
HWY_INLINE auto Apply(Arguments... arguments) {
  if constexpr (std::is_invocable_v<Function, Arguments...>) {
    [[clang::always_inline]] return Function()(arguments...);
  } else {
    return EachPart(Function(), arguments...);
  }
}

template <typename Compute>
HWY_INLINE void MapRow(int64_t columns, float* out, Compute compute) {
  ForEachBundle(columns, [&](int64_t i, auto count) HWY_ATTR {
    [[clang::always_inline]] StoreUpTo(compute(i, count), out + i, count);
  });
}

template <typename Function>
void MapUnary(const OperationBlock& shared) {
  const OperationBlock block = shared;
  const Floats alpha = Splat(block.alpha);
  const Floats beta = Splat(block.beta);
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* x = block.a.data + row * block.a.row_stride;
    MapRow(block.columns, block.out + row * block.out_stride,
           [&](int64_t i, auto count) HWY_ATTR {
             if constexpr (std::is_invocable_v<Function, Floats>) {
               return Apply<Function>(LoadUpTo(x + i, count));
             } else {
               return Apply<Function>(LoadUpTo(x + i, count), alpha, beta);
             }
           });
  }
}

template <typename Function>
void MapBinary(const OperationBlock& shared) {
  const OperationBlock block = shared;
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* a = block.a.data + row * block.a.row_stride;
    const float* b = block.b.data + row * block.b.row_stride;
    float* out = block.out + row * block.out_stride;
    if (block.b.column_stride == 0) {
      MapRow(block.columns, out,
             [a, right = Splat(*b)](int64_t i, auto count) HWY_ATTR {
               return Apply<Function>(LoadUpTo(a + i, count), right);
             });
    } else if (block.a.column_stride == 0) {
      MapRow(block.columns, out,
             [left = Splat(*a), b](int64_t i, auto count) HWY_ATTR {
               return Apply<Function>(left, LoadUpTo(b + i, count));
             });
    } else {
      MapRow(block.columns, out, [a, b](int64_t i, auto count) HWY_ATTR {
        return Apply<Function>(LoadUpTo(a + i, count), LoadUpTo(b + i, count));
      });
    }
  }
}

template <typename Function>
OperationKernel Unary(Function /*function*/) {
  return MapUnary<Function>;
}

template <typename Function>
OperationKernel Binary(Function /*function*/) {
  return MapBinary<Function>;
}

HWY_NOINLINE Floats EachLane(float (*function)(float, float), Floats a,
                             Floats b) {
  float left[kFloatLanes];
  float right[kFloatLanes];
  hn::StoreU(a, FloatTag(), left);
  hn::StoreU(b, FloatTag(), right);
  for (int i = 0; i < kFloatLanes; ++i) left[i] = function(left[i], right[i]);
  return hn::LoadU(FloatTag(), left);
}

// Highway's sine and cosine hold only up to a limit.
template <bool Cosine>
HWY_INLINE Floats Sinusoid(Floats x) {
  const FloatTag d;
  const auto in_range = hn::Abs(x) < Splat(HWY_NATIVE_FMA ? 39000 : 100);
  const Floats result = Cosine ? hn::Cos(d, x) : hn::Sin(d, x);
  if (HWY_LIKELY(hn::AllTrue(d, in_range))) return result;
  return hn::IfThenElse(
      in_range, result,
      EachLane([](float value,
                  float) { return Cosine ? std::cos(value) : std::sin(value); },
               x, x));
}

HWY_INLINE Floats Pow(Floats base, Floats exponent) {
  const FloatTag d;
  const auto square = exponent == Splat(2);
  const auto cube = exponent == Splat(3);
  if (hn::AllTrue(d, square)) return base * base;
  const Floats product = base * base * hn::IfThenElse(cube, base, Splat(1));
  if (hn::AllTrue(d, hn::Or(square, cube))) return product;
  return hn::IfThenElse(hn::Or(square, cube), product,
                        EachLane(powf, base, exponent));
}

HWY_INLINE Floats Elu(Floats x, Floats alpha) {
  return hn::IfThenElse(x < Splat(0), alpha * NegativeExpm1(x), x);
}

OperationKernel FindUnary(UnaryKind kind) {
  using enum UnaryKind;
  switch (kind) {
    case kAbs:
      return Unary([](Floats x) HWY_ATTR { return hn::Abs(x); });
    case kCeil:
      return Unary([](Floats x) HWY_ATTR { return hn::Ceil(x); });
    case kCos:
      return Unary([](Floats x) HWY_ATTR { return Sinusoid<true>(x); });
    case kElu:
      return Unary([](Floats x, Floats alpha, Floats)
                       HWY_ATTR { return Elu(x, alpha); });
    case kErf:
      return Unary([](auto x) HWY_ATTR { return Erf(x); });
    case kExp:
      return Unary([](auto x) HWY_ATTR { return Exp(x); });
    case kFloor:
      return Unary([](Floats x) HWY_ATTR { return hn::Floor(x); });
    case kGelu:
      return Unary([](auto x) HWY_ATTR { return Gelu(x); });
    case kGeluTanh:
      return Unary([](auto x) HWY_ATTR {
        return x /
               (NormalExp(x * Polynomial(x * x, -1.59576912f, -0.0713548163f)) +
                Splat(1));
      });
    case kHardSigmoid:
      return Unary([](Floats x, Floats alpha, Floats beta) HWY_ATTR {
        return Clamp(hn::MulAdd(x, alpha, beta), 0, 1);
      });
    case kHardSwish:
      return Unary([](Floats x) HWY_ATTR {
        return x * Clamp(hn::MulAdd(x, Splat(1.0f / 6), Splat(0.5f)), 0, 1);
      });
    case kLeakyRelu:
      return Unary([](Floats x, Floats alpha, Floats) HWY_ATTR {
        return hn::IfThenElse(x < Splat(0), x * alpha, x);
      });
    case kLog:
      return Unary([](auto x) HWY_ATTR { return Log(x); });
    case kMish:
      return Unary([](auto x) HWY_ATTR { return x * Tanh(Softplus(x)); });
    case kNeg:
      return Unary([](Floats x) HWY_ATTR { return hn::Neg(x); });
    case kReciprocal:
      return Unary([](Floats x) HWY_ATTR { return Splat(1) / x; });
    case kRound:
      return Unary([](Floats x) HWY_ATTR { return hn::Round(x); });
    case kSelu:
      return Unary([](Floats x, Floats alpha, Floats beta)
                       HWY_ATTR { return beta * Elu(x, alpha); });
    case kSigmoid:
      return Unary([](auto x) HWY_ATTR { return Sigmoid(x); });
    case kSign:
      return Unary([](Floats x) HWY_ATTR {
        return hn::IfThenElse(hn::Abs(x) > Splat(0),
                              hn::CopySignToAbs(Splat(1), x), x);
      });
    case kSin:
      return Unary([](Floats x) HWY_ATTR { return Sinusoid<false>(x); });
    case kSoftplus:
      return Unary([](auto x) HWY_ATTR { return Softplus(x); });
    case kSoftsign:
      return Unary([](Floats x)
                       HWY_ATTR { return x / (hn::Abs(x) + Splat(1)); });
    case kSqrt:
      return Unary([](Floats x) HWY_ATTR { return hn::Sqrt(x); });
    case kSwish:
      return Unary([](auto x, Floats alpha, Floats) HWY_ATTR {
        return x / (NormalExp(x * hn::Neg(alpha)) + Splat(1));
      });
    case kTanh:
      return Unary([](auto x) HWY_ATTR { return Tanh(x); });
    default:
      return nullptr;
  }
}

OperationKernel FindBinary(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
    case kAdd:
      return Binary([](Floats a, Floats b) HWY_ATTR { return a + b; });
    case kSub:
      return Binary([](Floats a, Floats b) HWY_ATTR { return a - b; });
    case kMul:
      return Binary([](Floats a, Floats b) HWY_ATTR { return a * b; });
    case kDiv:
      return Binary([](Floats a, Floats b) HWY_ATTR { return a / b; });
    case kPow:
      return Binary([](Floats a, Floats b) HWY_ATTR { return Pow(a, b); });
    case kMin:
      return Binary([](Floats a, Floats b) HWY_ATTR { return MinOrNan(a, b); });
    case kMax:
      return Binary([](Floats a, Floats b) HWY_ATTR { return MaxOrNan(a, b); });
    case kPRelu:
      return Binary([](Floats a, Floats b) HWY_ATTR {
        return hn::IfThenElse(a < Splat(0), a * b, a);
      });
    default:
      return nullptr;
  }
}

}  // namespace

OperationKernel FindOperationKernelHere(const Operation& operation) {
  if (operation.form == Operation::Form::kUnary)
    return FindUnary(operation.unary);
  if (operation.form == Operation::Form::kBinary)
    return FindBinary(operation.binary);
  if (operation.form == Operation::Form::kAffine)
    return Unary([](Floats x, Floats factor, Floats offset)
                     HWY_ATTR { return x * factor + offset; });
  return Unary([](Floats x, Floats low, Floats high)
                   HWY_ATTR { return AtMost(AtLeast(x, low), high); });
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(FindOperationKernelHere);

OperationKernel FindOperationKernel(const Operation& operation) {
  return HWY_DYNAMIC_DISPATCH(FindOperationKernelHere)(operation);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
