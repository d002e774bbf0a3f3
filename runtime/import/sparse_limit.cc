#include "runtime/import/sparse_limit.h"

#include <optional>

#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"
#include "runtime/tensor/tensor.h"

namespace ortolan {
namespace {

struct DenseSize {
  template <typename Message>
  void Add(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) Add(message);
  }
  void Add(const onnx::GraphProto& graph) {
    Add(graph.sparse_initializer());
    Add(graph.node());
  }
  void Add(const onnx::FunctionProto& function) {
    Add(function.attribute_proto());
    Add(function.node());
  }
  void Add(const onnx::NodeProto& node) { Add(node.attribute()); }
  void Add(const onnx::AttributeProto& attribute) {
    if (attribute.has_sparse_tensor()) Add(attribute.sparse_tensor());
    if (attribute.has_g()) Add(attribute.g());
  }
  // A bad type or shape is left for the tensor's reader to name.
  void Add(const onnx::SparseTensorProto& tensor) {
    const ShapeView shape(tensor.dims().data(), tensor.dims_size());
    const std::optional<DataType> type =
        DataTypeFromNumber(tensor.values().data_type());
    if (type && CheckShape(shape).ok())
      bytes = SaturatingAdd(bytes, NumElements(shape) * ElementSize(*type));
  }

  int64_t bytes = 0;
};

}  // namespace

absl::Status CheckSparseExpansion(const onnx::ModelProto& model) {
  DenseSize size;
  size.Add(model.graph());
  size.Add(model.functions());
  if (size.bytes <= kMaxSparseExpansion) return absl::OkStatus();
  return Invalid("the model's sparse tensors expand beyond the limit of ",
                 kMaxSparseExpansion, " bytes");
}

}  // namespace ortolan
