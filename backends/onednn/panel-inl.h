// The width of a packed panel on each target.

#if defined(ORTOLAN_BACKENDS_ONEDNN_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ORTOLAN_BACKENDS_ONEDNN_PANEL_INL_H_
#undef ORTOLAN_BACKENDS_ONEDNN_PANEL_INL_H_
#else
#define ORTOLAN_BACKENDS_ONEDNN_PANEL_INL_H_
#endif

#include "backends/onednn/vector_math-inl.h"

namespace ortolan::onednn::HWY_NAMESPACE {

// Six rows of this many sums leave just enough registers for the operands.
inline constexpr int kPanelVectors = HWY_REGISTERS >= 32 ? 4 : 2;
inline constexpr int64_t kPanelFloats = kPanelVectors * kFloatLanes;

}  // namespace ortolan::onednn::HWY_NAMESPACE

#endif  // ORTOLAN_BACKENDS_ONEDNN_PANEL_INL_H_
