#ifndef ORTOLAN_RUNTIME_TENSOR_SHAPE_H_
#define ORTOLAN_RUNTIME_TENSOR_SHAPE_H_

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace ortolan {

// Dimensions, outermost first. Also serves for strides, axes and indices.
using Shape = absl::InlinedVector<int64_t, 6>;
using ShapeView = absl::Span<const int64_t>;

inline constexpr int kMaxRank = 64;
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Refuses a negative dimension, a rank above kMaxRank, and non-zero dimensions
// whose product is above kMaxElements. Every Tensor's shape has passed this, so
// any product of its dimensions is safe.
absl::Status CheckShape(ShapeView shape);

inline int64_t NumElements(ShapeView shape) {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  return count;
}

// Row-major strides, in elements.
Shape ContiguousStrides(ShapeView shape);

// Steps `index` through `shape` in row-major order. Returns false once it has
// wrapped round to all zeros.
bool NextIndex(ShapeView shape, Shape& index);

// The sum of index[i] * strides[i].
int64_t OffsetOf(ShapeView index, ShapeView strides);

// Such as "[1,3,224,224]".
std::string ShapeString(ShapeView shape);

// NumPy's broadcasting.
absl::StatusOr<Shape> BroadcastShapes(ShapeView a, ShapeView b);
// Whether `shape` broadcasts to `target` without changing it.
bool BroadcastsTo(ShapeView shape, ShapeView target);
// Strides that read a tensor of `shape` as if it had the shape `target`.
Shape BroadcastStrides(ShapeView shape, ShapeView target);

// Maps an axis in [-rank, rank) to [0, rank).
absl::StatusOr<int> NormalizeAxis(int64_t axis, int64_t rank);
// Likewise, in the same order. Refuses repeats.
absl::StatusOr<Shape> NormalizeAxes(ShapeView axes, int64_t rank);

// result[i] = values[permutation[i]].
Shape Permute(ShapeView values, ShapeView permutation);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_TENSOR_SHAPE_H_
