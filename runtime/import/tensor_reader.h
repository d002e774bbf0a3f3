#ifndef ORTOLAN_RUNTIME_IMPORT_TENSOR_READER_H_
#define ORTOLAN_RUNTIME_IMPORT_TENSOR_READER_H_

#include <optional>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/import/byte_source.h"
#include "runtime/import/external_data.h"
#include "runtime/tensor/tensor.h"

namespace ortolan {

// Turns a model's TensorProtos into Tensors. Each payload is checked against
// its shape before anything is allocated.
class TensorReader {
 public:
  TensorReader(const std::string& model_path, const LoadOptions& options)
      : external_data_(model_path, options), threads_(options.threads) {}

  // `raw_data`, if given, stands for the field of that name.
  absl::StatusOr<Tensor> Read(const onnx::TensorProto& proto,
                              std::optional<ByteRange> raw_data = std::nullopt);
  // The caller limits how large these may be: see sparse_limit.h.
  absl::StatusOr<Tensor> Read(const onnx::SparseTensorProto& proto);

 private:
  absl::StatusOr<Tensor> ReadUnnamed(const onnx::TensorProto& proto,
                                     std::optional<ByteRange> raw_data);
  absl::StatusOr<Tensor> ReadExternal(const onnx::TensorProto& proto,
                                      DataType type, ShapeView shape);
  absl::StatusOr<Tensor> ReadRaw(const ByteRange& range, DataType type,
                                 ShapeView shape) const;
  absl::StatusOr<Tensor> Densify(const onnx::SparseTensorProto& proto);

  ExternalData external_data_;
  int threads_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_TENSOR_READER_H_
