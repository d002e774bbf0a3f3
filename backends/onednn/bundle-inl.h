// Several vectors that go through a computation in step. An elementary function
// is one long chain of dependent instructions, and neither the compiler nor the
// processor overlaps such chains well unless they are interleaved.

#if defined(ORTOLAN_BACKENDS_ONEDNN_BUNDLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_BUNDLE_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_BUNDLE_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_BUNDLE_INL_H_
#endif

#include <cstdint>

#include "backends/onednn/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {

template <typename Vector>
struct Bundle {
  Vector a;
  Vector b;
  Vector c;
  Vector d;
};
using WideFloats = Bundle<Floats>;
inline constexpr int64_t kWideLanes = 4 * kFloatLanes;

template <typename T>
inline constexpr bool kIsBundle = false;
template <typename Vector>
inline constexpr bool kIsBundle<Bundle<Vector>> = true;

// Applies `function` part by part. A plain vector goes with every part.
template <typename Function, typename... Arguments>
HWY_INLINE auto EachPart(Function function, Arguments... arguments) {
  if constexpr ((kIsBundle<Arguments> || ...)) {
    const auto widen = []<typename T>(T argument) HWY_ATTR {
      if constexpr (kIsBundle<T>) {
        return argument;
      } else {
        return Bundle<T>{argument, argument, argument, argument};
      }
    };
    [[clang::always_inline]] return Bundle<decltype(function(
        widen(arguments).a...))>{
        function(widen(arguments).a...), function(widen(arguments).b...),
        function(widen(arguments).c...), function(widen(arguments).d...)};
  } else {
    [[clang::always_inline]] return function(arguments...);
  }
}

// A count of WideLanes stands for a whole bundle, where another means one
// vector.
struct WideLanes {};
HWY_INLINE WideFloats LoadUpTo(const float* from, WideLanes /*count*/) {
  const FloatTag d;
  return {hn::LoadU(d, from), hn::LoadU(d, from + kFloatLanes),
          hn::LoadU(d, from + 2 * kFloatLanes),
          hn::LoadU(d, from + 3 * kFloatLanes)};
}
HWY_INLINE void StoreUpTo(WideFloats values, float* to, WideLanes /*count*/) {
  const Floats parts[] = {values.a, values.b, values.c, values.d};
  Unrolled<4>([&](int i) HWY_ATTR {
    hn::StoreU(parts[i], FloatTag(), to + i * kFloatLanes);
  });
}

// Calls `body(offset, count)` for the bundles of [0, size), and then for the
// vectors that are left.
template <typename Body>
HWY_INLINE void ForEachBundle(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kWideLanes <= size; i += kWideLanes) [[clang::always_inline]]
    body(i, WideLanes());
  for (; i < size; i += kFloatLanes) [[clang::always_inline]]
    body(i, size - i);
}

#define ORTOLAN_LIFT_OPERATOR(op)                                              \
  template <typename A, typename B>                                            \
    requires(kIsBundle<A> || kIsBundle<B>)                                     \
  HWY_INLINE auto operator op(A a, B b) {                                      \
    return EachPart([](Floats x, Floats y) HWY_ATTR { return x op y; }, a, b); \
  }
ORTOLAN_LIFT_OPERATOR(+)
ORTOLAN_LIFT_OPERATOR(-)
ORTOLAN_LIFT_OPERATOR(*)
ORTOLAN_LIFT_OPERATOR(/)
ORTOLAN_LIFT_OPERATOR(<)
ORTOLAN_LIFT_OPERATOR(>)
#undef ORTOLAN_LIFT_OPERATOR

// Highway's operations, on vectors and bundles alike.
namespace wide {

#define ORTOLAN_LIFT(Name)                                                     \
  HWY_INLINE auto Name(auto... arguments) {                                    \
    return EachPart([](auto... parts) HWY_ATTR { return hn::Name(parts...); }, \
                    arguments...);                                             \
  }
ORTOLAN_LIFT(Abs)
ORTOLAN_LIFT(CopySignToAbs)
ORTOLAN_LIFT(IfNegativeThenElse)
ORTOLAN_LIFT(IfThenElse)
ORTOLAN_LIFT(IfThenZeroElse)
ORTOLAN_LIFT(IsNaN)
ORTOLAN_LIFT(Max)
ORTOLAN_LIFT(Min)
ORTOLAN_LIFT(MulAdd)
ORTOLAN_LIFT(MulByFloorPow2)
ORTOLAN_LIFT(MulSub)
ORTOLAN_LIFT(Neg)
ORTOLAN_LIFT(NegMulAdd)
#undef ORTOLAN_LIFT

}  // namespace wide

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ORTOLAN_BACKENDS_ONEDNN_BUNDLE_INL_H_
