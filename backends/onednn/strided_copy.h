#ifndef ORTOLAN_BACKENDS_ONEDNN_STRIDED_COPY_H_
#define ORTOLAN_BACKENDS_ONEDNN_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "backends/onednn/copy_planes.h"
#include "runtime/backend/kernel.h"
#include "runtime/tensor/shape.h"

namespace ortolan::onednn {

// Copies the elements of a strided view to consecutive places: any transpose,
// slice or broadcast, of any type but string.
class StridedCopy {
 public:
  // `shape` is not empty of elements. Strides count elements, and may be zero
  // or negative.
  StridedCopy(ShapeView shape, ShapeView strides, size_t element_size);

  // On this thread.
  void Run(const void* from, void* to) const;
  // On the context's threads.
  void Run(const void* from, void* to, const RunContext& context) const;

 private:
  enum class Method : uint8_t { kCopy, kTranspose, kFill };
  using Axes = absl::InlinedVector<CopyAxis, 6>;

  void ChoosePlane();
  void RunAxes(absl::Span<const CopyAxis> axes, int64_t unit,
               const std::byte* from, std::byte* to) const;

  // At least two. The last two make the plane.
  Axes axes_;
  // The bytes that are consecutive on both sides.
  int64_t unit_;
  int64_t bytes_;
  Method method_ = Method::kCopy;
};

// What moving `bytes` costs, in the terms of RunContext::ParallelRanges.
constexpr int64_t CopyCost(int64_t bytes) { return bytes / 16 + 1; }

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_STRIDED_COPY_H_
