// Turns ONNX's protobuf messages into the structs of runtime/ir/model_spec.h.

#ifndef ORTOLAN_RUNTIME_IMPORT_SPEC_READER_H_
#define ORTOLAN_RUNTIME_IMPORT_SPEC_READER_H_

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "runtime/import/load_model.h"
#include "runtime/import/model_file.h"
#include "runtime/import/tensor_reader.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

absl::StatusOr<ModelSpec> ReadModel(const ModelFile& file,
                                    const LoadOptions& options,
                                    TensorReader& tensors);
absl::StatusOr<FunctionSpec> ReadFunction(const onnx::FunctionProto& proto,
                                          TensorReader& tensors);
absl::StatusOr<Attribute> ReadAttribute(const onnx::AttributeProto& proto,
                                        TensorReader& tensors);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SPEC_READER_H_
