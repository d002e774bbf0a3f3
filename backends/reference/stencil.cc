#include "backends/reference/stencil.h"

#include <algorithm>
#include <cmath>

namespace ortolan::reference {

void Stencil::AddAxis(int64_t size, absl::Span<const Tap> taps) {
  outer_.swap(taps_);
  taps_.clear();
  for (const Tap& outer : outer_) {
    for (const Tap& tap : taps) {
      if (tap.index >= 0 && tap.index < size)
        taps_.push_back(
            {outer.index * size + tap.index, outer.weight * tap.weight});
    }
  }
}

void Stencil::AddLinearAxis(int64_t size, double x) {
  if (std::isnan(x)) {
    is_nan_ = true;
    x = 0;
  }
  x = std::clamp(x, -2.0, static_cast<double>(size));
  const double below = std::floor(x);
  const auto index = static_cast<int64_t>(below);
  AddAxis(size, {{index, 1 - (x - below)}, {index + 1, x - below}});
}

void Stencil::Reset() {
  taps_.assign(1, Tap());
  is_nan_ = false;
}

double Stencil::Apply(const double* image, int64_t stride) const {
  double sum = is_nan_ ? NAN : 0;
  for (const Tap& tap : taps_) sum += tap.weight * image[tap.index * stride];
  return sum;
}

}  // namespace ortolan::reference
