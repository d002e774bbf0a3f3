#include "python/binding/used_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "python/binding/used_bits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::python::HWY_NAMESPACE {

// The compiler vectorises this for each target.
uint8_t UsedBitsHere(absl::Span<const uint8_t> bytes) {
  uint8_t used = 0;
  for (uint8_t byte : bytes) used |= byte;
  return used;
}

}  // namespace ortolan::python::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::python {

HWY_EXPORT(UsedBitsHere);

uint8_t UsedBits(absl::Span<const uint8_t> bytes) {
  return HWY_DYNAMIC_DISPATCH(UsedBitsHere)(bytes);
}

}  // namespace ortolan::python
#endif  // HWY_ONCE
