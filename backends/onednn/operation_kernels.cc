#include "backends/onednn/operation_kernels.h"

#include <cmath>
#include <type_traits>
#include <utility>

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

// `Function` may leave out the parameters.
template <typename Function>
HWY_INLINE auto ApplyUnary(auto x, Floats alpha, Floats beta) {
  if constexpr (std::is_invocable_v<Function, Floats>) {
    return Apply<Function>(x);
  } else {
    return Apply<Function>(x, alpha, beta);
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
             return ApplyUnary<Function>(LoadUpTo(x + i, count), alpha, beta);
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

// Through doubles, which leaves only the last rounding. Special cases go to the
// C library.
HWY_INLINE Floats GeneralPow(Floats base, Floats exponent) {
  using Doubles = hn::Repartition<double, FloatTag>;
  const FloatTag d;
  const Doubles wide;
  const hn::Half<FloatTag> half;
  const auto usual =
      hn::And(detail::IsPositiveNormal(base), hn::Abs(exponent) < Splat(1e9f));
  const Floats x = hn::IfThenElse(usual, base, Splat(1));
  const Floats y = hn::IfThenElseZero(usual, exponent);
  const auto power = [&](auto a, auto b) HWY_ATTR {
    return hn::DemoteTo(
        half, hn::Exp(wide, hn::Clamp(b * hn::Log(wide, a), hn::Set(wide, -200),
                                      hn::Set(wide, 200))));
  };
  const Floats result = hn::Combine(
      d, power(hn::PromoteUpperTo(wide, x), hn::PromoteUpperTo(wide, y)),
      power(hn::PromoteLowerTo(wide, x), hn::PromoteLowerTo(wide, y)));
  if (hn::AllTrue(d, usual)) return result;
  return hn::IfThenElse(usual, result, EachLane(powf, base, exponent));
}

HWY_INLINE Floats Pow(Floats base, Floats exponent) {
  const FloatTag d;
  const auto square = exponent == Splat(2);
  const auto cube = exponent == Splat(3);
  if (hn::AllTrue(d, square)) return base * base;
  const Floats product = base * base * hn::IfThenElse(cube, base, Splat(1));
  if (hn::AllTrue(d, hn::Or(square, cube))) return product;
  return hn::IfThenElse(hn::Or(square, cube), product,
                        GeneralPow(base, exponent));
}

HWY_INLINE Floats Elu(Floats x, Floats alpha) {
  return hn::IfThenElse(x < Splat(0), alpha * NegativeExpm1(x), x);
}

// These two call `visit` with the function, if it has a vector kernel.
HWY_INLINE void WithUnary(UnaryKind kind, auto visit) {
  using enum UnaryKind;
  switch (kind) {
    case kAbs:
      return visit([](Floats x) HWY_ATTR { return hn::Abs(x); });
    case kAtan:
      return visit([](auto x) HWY_ATTR { return Atan(x); });
    case kCeil:
      return visit([](Floats x) HWY_ATTR { return hn::Ceil(x); });
    case kCos:
      return visit([](Floats x) HWY_ATTR { return Sinusoid<true>(x); });
    case kElu:
      return visit([](Floats x, Floats alpha, Floats)
                       HWY_ATTR { return Elu(x, alpha); });
    case kErf:
      return visit([](auto x) HWY_ATTR { return Erf(x); });
    case kExp:
      return visit([](auto x) HWY_ATTR { return Exp(x); });
    case kFloor:
      return visit([](Floats x) HWY_ATTR { return hn::Floor(x); });
    case kGelu:
      return visit([](auto x) HWY_ATTR { return Gelu(x); });
    case kGeluTanh:
      return visit([](auto x) HWY_ATTR {
        return x /
               (NormalExp(x * Polynomial(x * x, -1.59576912f, -0.0713548163f)) +
                Splat(1));
      });
    case kHardSigmoid:
      return visit([](Floats x, Floats alpha, Floats beta) HWY_ATTR {
        return Clamp(hn::MulAdd(x, alpha, beta), 0, 1);
      });
    case kHardSwish:
      return visit([](Floats x) HWY_ATTR {
        return x * Clamp(hn::MulAdd(x, Splat(1.0f / 6), Splat(0.5f)), 0, 1);
      });
    case kLeakyRelu:
      return visit([](Floats x, Floats alpha, Floats) HWY_ATTR {
        return hn::IfThenElse(x < Splat(0), x * alpha, x);
      });
    case kLog:
      return visit([](auto x) HWY_ATTR { return Log(x); });
    case kMish:
      return visit([](auto x) HWY_ATTR { return x * Tanh(Softplus(x)); });
    case kNeg:
      return visit([](Floats x) HWY_ATTR { return hn::Neg(x); });
    case kReciprocal:
      return visit([](Floats x) HWY_ATTR { return Splat(1) / x; });
    case kRound:
      return visit([](Floats x) HWY_ATTR { return hn::Round(x); });
    case kSelu:
      return visit([](Floats x, Floats alpha, Floats beta)
                       HWY_ATTR { return beta * Elu(x, alpha); });
    case kSigmoid:
      return visit([](auto x) HWY_ATTR { return Sigmoid(x); });
    case kSign:
      return visit([](Floats x) HWY_ATTR {
        return hn::IfThenElse(hn::Abs(x) > Splat(0),
                              hn::CopySignToAbs(Splat(1), x), x);
      });
    case kSin:
      return visit([](Floats x) HWY_ATTR { return Sinusoid<false>(x); });
    case kSoftplus:
      return visit([](auto x) HWY_ATTR { return Softplus(x); });
    case kSoftsign:
      return visit([](Floats x)
                       HWY_ATTR { return x / (hn::Abs(x) + Splat(1)); });
    case kSqrt:
      return visit([](Floats x) HWY_ATTR { return hn::Sqrt(x); });
    case kSwish:
      return visit([](auto x, Floats alpha, Floats) HWY_ATTR {
        return x / (NormalExp(x * hn::Neg(alpha)) + Splat(1));
      });
    case kTanh:
      return visit([](auto x) HWY_ATTR { return Tanh(x); });
    default:
      return;
  }
}

HWY_INLINE void WithBinary(BinaryKind kind, auto visit) {
  using enum BinaryKind;
  switch (kind) {
    case kAdd:
      return visit([](Floats a, Floats b) HWY_ATTR { return a + b; });
    case kSub:
      return visit([](Floats a, Floats b) HWY_ATTR { return a - b; });
    case kMul:
      return visit([](Floats a, Floats b) HWY_ATTR { return a * b; });
    case kDiv:
      return visit([](Floats a, Floats b) HWY_ATTR { return a / b; });
    case kPow:
      return visit([](Floats a, Floats b) HWY_ATTR { return Pow(a, b); });
    case kMin:
      return visit([](Floats a, Floats b) HWY_ATTR { return MinOrNan(a, b); });
    case kMax:
      return visit([](Floats a, Floats b) HWY_ATTR { return MaxOrNan(a, b); });
    case kPRelu:
      return visit([](Floats a, Floats b) HWY_ATTR {
        return hn::IfThenElse(a < Splat(0), a * b, a);
      });
    default:
      return;
  }
}

struct Affine {
  HWY_INLINE Floats operator()(Floats x, Floats factor, Floats offset) const {
    return x * factor + offset;
  }
};
struct Between {
  HWY_INLINE Floats operator()(Floats x, Floats low, Floats high) const {
    return AtMost(AtLeast(x, low), high);
  }
};

// Takes the vectors that pass along a chain through one link.
template <int Code>
HWY_INLINE void Follow(const Link& link, int64_t column, WideFloats& held) {
  float* const operand = link.operand + (column & link.column_mask);
  const auto load = [&](bool broadcast) HWY_ATTR {
    if (!broadcast) return LoadUpTo(operand, WideLanes());
    const Floats value = Splat(*link.operand);
    return WideFloats{value, value, value, value};
  };
  const auto unary =
      [&]<typename Function>(Function) __attribute__((always_inline)) HWY_ATTR {
        held = ApplyUnary<Function>(held, Splat(link.alpha), Splat(link.beta));
      };
  if constexpr (Code == Link::kLoad || Code == Link::kLoadBroadcast) {
    held = load(Code == Link::kLoadBroadcast);
  } else if constexpr (Code == Link::kStore) {
    StoreUpTo(held, operand, WideLanes());
  } else if constexpr (!Link::IsSupported(Code)) {
    HWY_UNREACHABLE;
  } else if constexpr (Code < Link::kFirstUnary) {
    unary(std::conditional_t<Code == Link::kAffine, Affine, Between>());
  } else if constexpr (Code < Link::kFirstBinary) {
    WithUnary(static_cast<UnaryKind>(Code - Link::kFirstUnary), unary);
  } else {
    constexpr int kIndex = Code - Link::kFirstBinary;
    WithBinary(static_cast<BinaryKind>(kIndex / 4),
               [&]<typename Function>(Function)
                   __attribute__((always_inline)) HWY_ATTR {
                     const WideFloats other = load(kIndex & 1);
                     held = kIndex & 2 ? Apply<Function>(other, held)
                                       : Apply<Function>(held, other);
                   });
  }
}

// One jump through a table.
template <int... Codes>
HWY_INLINE void FollowAny(const Link& link, int64_t column, WideFloats& held,
                          std::integer_sequence<int, Codes...> /*codes*/) {
  const int code = link.code;
  if (!((code == Codes && (Follow<Codes>(link, column, held), true)) || ...))
    HWY_UNREACHABLE;
}

}  // namespace

int64_t ChainWidthHere() { return kWideLanes; }

void RunLinksHere(absl::Span<Link> chain, int64_t rows, int64_t columns) {
  constexpr int kCodes =
      Link::kFirstBinary + 4 * (static_cast<int>(BinaryKind::kPRelu) + 1);
  WideFloats held = {};
  for (int64_t row = 0; row < rows; ++row) {
    if (row > 0) {
      for (Link& link : chain) link.operand += link.row_stride;
    }
    for (int64_t column = 0; column < columns; column += ChainWidthHere()) {
      for (const Link& link : chain)
        FollowAny(link, column, held,
                  std::make_integer_sequence<int, kCodes>());
    }
  }
}

OperationKernel FindOperationKernelHere(const Operation& operation) {
  using enum Operation::Form;
  OperationKernel kernel = nullptr;
  if (operation.form == kUnary) {
    WithUnary(operation.unary, [&]<typename Function>(Function) {
      kernel = MapUnary<Function>;
    });
  } else if (operation.form == kBinary) {
    WithBinary(operation.binary, [&]<typename Function>(Function) {
      kernel = MapBinary<Function>;
    });
  } else {
    kernel = operation.form == kAffine ? MapUnary<Affine> : MapUnary<Between>;
  }
  return kernel;
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(ChainWidthHere);
HWY_EXPORT(FindOperationKernelHere);
HWY_EXPORT(RunLinksHere);

Link::Code Link::CodeOf(const Operation& operation, bool on_left,
                        bool broadcast) {
  using Form = Operation::Form;
  if (operation.form == Form::kUnary)
    return static_cast<Code>(kFirstUnary + static_cast<int>(operation.unary));
  if (operation.form == Form::kBinary)
    return static_cast<Code>(kFirstBinary +
                             4 * static_cast<int>(operation.binary) +
                             2 * on_left + broadcast);
  return operation.form == Form::kAffine ? kAffine : kClamp;
}

int64_t ChainWidth() { return HWY_DYNAMIC_DISPATCH(ChainWidthHere)(); }

void RunLinks(absl::Span<Link> chain, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(RunLinksHere)(chain, rows, columns);
}

OperationKernel FindOperationKernel(const Operation& operation) {
  return HWY_DYNAMIC_DISPATCH(FindOperationKernelHere)(operation);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
