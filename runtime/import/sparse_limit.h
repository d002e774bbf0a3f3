#ifndef ORTOLAN_RUNTIME_IMPORT_SPARSE_LIMIT_H_
#define ORTOLAN_RUNTIME_IMPORT_SPARSE_LIMIT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace ortolan {

// The most bytes that one model's sparse tensors may take once dense.
inline constexpr int64_t kMaxSparseExpansion = int64_t{1} << 30;

// Adds up all the model's sparse tensors, without expanding any.
absl::Status CheckSparseExpansion(const onnx::ModelProto& model);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SPARSE_LIMIT_H_
