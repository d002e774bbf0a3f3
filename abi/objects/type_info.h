#ifndef ORTOLAN_ABI_OBJECTS_TYPE_INFO_H_
#define ORTOLAN_ABI_OBJECTS_TYPE_INFO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxruntime_c_api.h"
#include "runtime/ir/model_spec.h"
#include "runtime/tensor/data_type.h"
#include "runtime/tensor/shape.h"

struct OrtTensorTypeAndShapeInfo {
  OrtTensorTypeAndShapeInfo() = default;
  OrtTensorTypeAndShapeInfo(ortolan::DataType element, ortolan::ShapeView shape)
      : type(element), has_shape(true), dims(shape.begin(), shape.end()) {}

  ortolan::DataType type = ortolan::DataType::kUndefined;
  bool has_shape = false;
  // -1 where a dimension is not fixed.
  ortolan::Shape dims;
  // Empty, or a name (perhaps "") for each dimension.
  std::vector<std::string> names;
};

// The client's views of a type that is of their kind.
struct OrtMapTypeInfo {};
struct OrtSequenceTypeInfo {};
struct OrtOptionalTypeInfo {};

struct OrtTypeInfo : OrtMapTypeInfo, OrtSequenceTypeInfo, OrtOptionalTypeInfo {
  OrtTypeInfo(ortolan::ValueType value_type,
              OrtTensorTypeAndShapeInfo innermost);
  explicit OrtTypeInfo(const ortolan::ValueSpec& spec);

  ONNXType kind() const;
  // What an optional, a sequence or a map holds.
  OrtTypeInfo Content() const;

  ortolan::ValueType type;
  // Of the tensor, or of the tensors inside.
  OrtTensorTypeAndShapeInfo tensor;
  std::string denotation;
};

namespace ortolan::capi {

// The C API numbers its newest types differently from ONNX.
ONNXTensorElementDataType ToOrtType(DataType type);
// kUndefined for UNDEFINED, and empty for a number that names no type.
std::optional<DataType> FromOrtType(int32_t type);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_OBJECTS_TYPE_INFO_H_
