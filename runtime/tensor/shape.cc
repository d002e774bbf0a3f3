#include "runtime/tensor/shape.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"

namespace ortolan {

absl::Status CheckShape(ShapeView shape) {
  if (shape.size() > kMaxRank)
    return Invalid("rank ", shape.size(), " is above the limit of ", kMaxRank);
  int64_t count = 1;
  for (int64_t dim : shape) {
    if (dim < 0)
      return Invalid("shape ", ShapeString(shape), " has a negative dimension");
    count = SaturatingMul(count, std::max<int64_t>(dim, 1));
  }
  if (count > kMaxElements)
    return Invalid("shape ", ShapeString(shape),
                   " is above the limit of 2^48 elements");
  return absl::OkStatus();
}

Shape ContiguousStrides(ShapeView shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= shape[i];
  }
  return strides;
}

bool NextIndex(ShapeView shape, Shape& index) {
  for (size_t i = shape.size(); i-- > 0;) {
    if (++index[i] < shape[i]) return true;
    index[i] = 0;
  }
  return false;
}

int64_t OffsetOf(ShapeView index, ShapeView strides) {
  int64_t offset = 0;
  for (size_t i = 0; i < index.size(); ++i) offset += index[i] * strides[i];
  return offset;
}

std::string ShapeString(ShapeView shape) {
  return absl::StrCat("[", absl::StrJoin(shape.subspan(0, kMaxRank), ","),
                      shape.size() > kMaxRank ? ",...]" : "]");
}

absl::StatusOr<Shape> BroadcastShapes(ShapeView a, ShapeView b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= result.size(); ++i) {
    const int64_t left = i <= a.size() ? a[a.size() - i] : 1;
    const int64_t right = i <= b.size() ? b[b.size() - i] : 1;
    if (left != right && left != 1 && right != 1) {
      return Invalid("shapes ", ShapeString(a), " and ", ShapeString(b),
                     " do not broadcast");
    }
    result[result.size() - i] = left == 1 ? right : left;
  }
  return result;
}

bool BroadcastsTo(ShapeView shape, ShapeView target) {
  return shape.size() <= target.size() &&
         std::equal(
             shape.rbegin(), shape.rend(), target.rbegin(),
             [](int64_t from, int64_t to) { return from == 1 || from == to; });
}

Shape BroadcastStrides(ShapeView shape, ShapeView target) {
  Shape strides(target.size(), 0);
  int64_t stride = 1;
  for (size_t i = 1; i <= shape.size(); ++i) {
    const int64_t dim = shape[shape.size() - i];
    if (dim != 1) strides[target.size() - i] = stride;
    stride *= dim;
  }
  return strides;
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Shape> NormalizeAxes(ShapeView axes, int64_t rank) {
  Shape result;
  for (int64_t axis : axes) {
    ABSL_ASSIGN_OR_RETURN(const int normalized, NormalizeAxis(axis, rank));
    if (absl::c_linear_search(result, normalized))
      return Invalid("axes ", ShapeString(axes), " name axis ", normalized,
                     " twice");
    result.push_back(normalized);
  }
  return result;
}

Shape Permute(ShapeView values, ShapeView permutation) {
  Shape result(permutation.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = values[permutation[i]];
  return result;
}

}  // namespace ortolan
