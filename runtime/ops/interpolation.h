// The weight of a sample that lies at some distance from a point.

#ifndef ORTOLAN_RUNTIME_OPS_INTERPOLATION_H_
#define ORTOLAN_RUNTIME_OPS_INTERPOLATION_H_

#include <algorithm>
#include <cmath>

namespace ortolan {

inline double LinearWeight(double distance) {
  return std::max(0.0, 1 - std::abs(distance));
}

// Keys' cubic convolution, whose slope at distance 1 is `a`.
inline double CubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_INTERPOLATION_H_
