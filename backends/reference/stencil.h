// Reading an image between its pixels.

#ifndef ORTOLAN_BACKENDS_REFERENCE_STENCIL_H_
#define ORTOLAN_BACKENDS_REFERENCE_STENCIL_H_

#include <cstdint>
#include <vector>

#include "runtime/tensor/shape.h"

namespace ortolan::reference {

// A weighted sum of pixels, built up one axis at a time.
class Stencil {
 public:
  struct Tap {
    int64_t index = 0;
    double weight = 1;
  };

  // Extends the stencil by an inner axis of `size` pixels. Taps outside it read
  // zero.
  void AddAxis(int64_t size, absl::Span<const Tap> taps);
  // Likewise, interpolating linearly at `x`, which may be any number.
  void AddLinearAxis(int64_t size, double x);
  // Leaves no axes.
  void Reset();

  // Pixels lie `stride` apart.
  double Apply(const double* image, int64_t stride = 1) const;
  // Indices are offsets into the image.
  const std::vector<Tap>& taps() const { return taps_; }

 private:
  std::vector<Tap> taps_ = {Tap()};
  std::vector<Tap> outer_;
  bool is_nan_ = false;
};

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_STENCIL_H_
