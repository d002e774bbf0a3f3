#include "backends/onednn/strip.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/strip.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

struct FloatArithmetic {
  static constexpr int kWords = 1;
  static Floats Weights(Floats panel_row, int /*word*/) { return panel_row; }
  static Floats MulAdd(Floats left, Floats weights, Floats sum) {
    return hn::MulAdd(left, weights, sum);
  }
};

}  // namespace

void MultiplyStripHere(const Strip& strip) {
  tile::MultiplyStrip<FloatArithmetic>(strip);
}

int64_t StripWidthHere(int64_t rows) {
  return rows > tile::kRows
             ? kPanelFloats
             : tile::MostVectors(rows) / kPanelVectors * kPanelFloats;
}

int64_t TileRowsHere() { return tile::kRows; }

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(MultiplyStripHere);
HWY_EXPORT(StripWidthHere);
HWY_EXPORT(TileRowsHere);

void MultiplyStrip(const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(MultiplyStripHere)(strip);
}
int64_t StripWidth(int64_t rows) {
  return HWY_DYNAMIC_DISPATCH(StripWidthHere)(rows);
}
int64_t TileRows() { return HWY_DYNAMIC_DISPATCH(TileRowsHere)(); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
