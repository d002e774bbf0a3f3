// The permutations between [N, C, spatial...] and [N, spatial..., C].

#ifndef ORTOLAN_RUNTIME_OPS_CHANNEL_ORDER_H_
#define ORTOLAN_RUNTIME_OPS_CHANNEL_ORDER_H_

#include <numeric>

#include "runtime/tensor/shape.h"

namespace ortolan {

// For a rank of at least 2.
inline Shape ToChannelsLast(int rank) {
  Shape permutation(rank);
  std::iota(permutation.begin() + 1, permutation.end(), 2);
  permutation.back() = 1;
  return permutation;
}

inline Shape ToChannelsFirst(int rank) {
  Shape permutation(rank);
  std::iota(permutation.begin() + 1, permutation.end(), 0);
  permutation[1] = rank - 1;
  return permutation;
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_CHANNEL_ORDER_H_
