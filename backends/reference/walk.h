// Ways for a plain kernel to visit elements of any shape and type.

#ifndef ORTOLAN_BACKENDS_REFERENCE_WALK_H_
#define ORTOLAN_BACKENDS_REFERENCE_WALK_H_

#include <cstdint>

#include "runtime/tensor/data_type.h"
#include "runtime/tensor/shape.h"

namespace ortolan::reference {

// Goes through a shape in row-major order, giving each index's offset.
class Walk {
 public:
  Walk(ShapeView shape, ShapeView strides)
      : shape_(shape.begin(), shape.end()),
        strides_(strides.begin(), strides.end()),
        index_(shape.size(), 0) {}

  // Over a tensor of `shape` that is broadcast to `target`.
  static Walk Broadcast(ShapeView shape, ShapeView target) {
    return {target, BroadcastStrides(shape, target)};
  }

  int64_t Next() {
    const int64_t current = offset_;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) break;
      offset_ -= strides_[axis] * shape_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Shape shape_;
  Shape strides_;
  Shape index_;
  int64_t offset_ = 0;
};

// Calls `body` with a zero of double, int64_t or uint64_t: whichever holds
// every value of `type`.
template <typename Body>
decltype(auto) WithWideType(DataType type, Body&& body) {
  if (IsFloating(type)) return body(double{0});
  if (IsSignedInteger(type)) return body(int64_t{0});
  return body(uint64_t{0});
}

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_WALK_H_
