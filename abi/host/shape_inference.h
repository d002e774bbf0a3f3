#ifndef ORTOLAN_ABI_HOST_SHAPE_INFERENCE_H_
#define ORTOLAN_ABI_HOST_SHAPE_INFERENCE_H_

#include <vector>

#include "abi/host/descriptor.h"
#include "abi/host/kernel_info.h"
#include "abi/objects/type_info.h"
#include "absl/status/statusor.h"

namespace ortolan {

// Calls the descriptor's shape function, which must exist. Returns the element
// type that it gave each of the node's outputs, or undefined. The shapes that
// it gives are hints, like a model's: the kernel has the last word. Only an
// exception is an error.
absl::StatusOr<std::vector<DataType>> CallShapeFunction(
    const Descriptor& descriptor, const OrtKernelInfo& info,
    std::vector<OrtTensorTypeAndShapeInfo> inputs);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_SHAPE_INFERENCE_H_
