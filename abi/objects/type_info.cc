#include "abi/objects/type_info.h"

#include <algorithm>
#include <utility>

OrtTypeInfo::OrtTypeInfo(ortolan::ValueType value_type,
                         OrtTensorTypeAndShapeInfo innermost)
    : type(value_type), tensor(std::move(innermost)) {
  tensor.type = type.element;
}

OrtTypeInfo::OrtTypeInfo(const ortolan::ValueSpec& spec)
    : OrtTypeInfo(spec.type, {}) {
  denotation = spec.denotation;
  if (!spec.shape) return;
  tensor.has_shape = true;
  for (const ortolan::Dimension& dimension : *spec.shape) {
    tensor.dims.push_back(std::max<int64_t>(dimension.size, -1));
    tensor.names.push_back(dimension.name);
  }
}

ONNXType OrtTypeInfo::kind() const {
  if (type.optional) return ONNX_TYPE_OPTIONAL;
  if (type.sequence) return ONNX_TYPE_SEQUENCE;
  if (type.is_map()) return ONNX_TYPE_MAP;
  return type.known() ? ONNX_TYPE_TENSOR : ONNX_TYPE_UNKNOWN;
}

OrtTypeInfo OrtTypeInfo::Content() const {
  ortolan::ValueType content = type;
  if (content.optional) {
    content.optional = false;
  } else if (content.sequence) {
    content.sequence = false;
  } else {
    content.key = ortolan::DataType::kUndefined;
  }
  return {content, tensor};
}

namespace ortolan::capi {
namespace {

constexpr int32_t kOrtFloat8E8M0 = 26;

}  // namespace

ONNXTensorElementDataType ToOrtType(DataType type) {
  switch (type) {
    case DataType::kUint2:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
    case DataType::kInt2:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
    case DataType::kFloat8E8M0:
      return static_cast<ONNXTensorElementDataType>(kOrtFloat8E8M0);
    default:
      return static_cast<ONNXTensorElementDataType>(type);
  }
}

std::optional<DataType> FromOrtType(int32_t type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2:
      return DataType::kUint2;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2:
      return DataType::kInt2;
    case kOrtFloat8E8M0:
      return DataType::kFloat8E8M0;
    default:
      if (type < 0 || type >= kDataTypeCount) return std::nullopt;
      return static_cast<DataType>(type);
  }
}

}  // namespace ortolan::capi
