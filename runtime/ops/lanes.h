#ifndef ORTOLAN_RUNTIME_OPS_LANES_H_
#define ORTOLAN_RUNTIME_OPS_LANES_H_

#include <cstdint>

#include "runtime/tensor/shape.h"

namespace ortolan {

// A tensor seen as [outer, length, inner]: outer * inner lanes of `length`
// elements, which lie `inner` apart.
struct AxisLanes {
  // Along the axes in [begin, end), taken as one.
  static AxisLanes Of(ShapeView shape, int begin, int end) {
    return {NumElements(shape.first(begin)),
            NumElements(shape.subspan(begin, end - begin)),
            NumElements(shape.subspan(end))};
  }

  int64_t count() const { return outer * inner; }
  // The offset of a lane's first element.
  int64_t Start(int64_t lane) const {
    return lane / inner * length * inner + lane % inner;
  }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_LANES_H_
