#include "runtime/import/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/numbers.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

uint64_t StoredBytes(DataType type, ShapeView shape) {
  return CeilDiv(NumElements(shape) * ElementBits(type), 8);
}

// Turns the bytes as stored, at the start of the tensor, into its elements.
void FinishElements(const Tensor& tensor) {
  auto* bytes = tensor.mutable_data<uint8_t>();
  if (ElementBits(tensor.type()) < 8)
    UnpackNarrow(ElementBits(tensor.type()), bytes, tensor.size(), bytes);
  if (tensor.type() != DataType::kBool) return;
  for (uint8_t& byte : tensor.mutable_span<uint8_t>()) byte = byte != 0;
}

absl::Status CheckCount(int64_t found, int64_t wanted, DataType type,
                        ShapeView shape) {
  if (found == wanted) return absl::OkStatus();
  return Invalid("it holds ", found, " values, but ", type, ShapeString(shape),
                 " needs ", wanted);
}

// Each entry of the field gives its low `entry_bytes` bytes.
template <typename Field>
absl::StatusOr<Tensor> ReadField(const Field& field, size_t entry_bytes,
                                 DataType type, ShapeView shape) {
  ABSL_RETURN_IF_ERROR(CheckCount(
      field.size(), StoredBytes(type, shape) / entry_bytes, type, shape));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  for (int i = 0; i < field.size(); ++i)
    std::memcpy(tensor.mutable_data() + i * entry_bytes, &field[i],
                entry_bytes);
  FinishElements(tensor);
  return tensor;
}

absl::StatusOr<Tensor> ReadTypedField(const onnx::TensorProto& proto,
                                      DataType type, ShapeView shape) {
  switch (type) {
    case DataType::kString: {
      ABSL_RETURN_IF_ERROR(CheckCount(proto.string_data_size(),
                                      NumElements(shape), type, shape));
      ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
      std::copy(proto.string_data().begin(), proto.string_data().end(),
                tensor.mutable_data<std::string>());
      return tensor;
    }
    case DataType::kFloat:
    case DataType::kComplex64:
      return ReadField(proto.float_data(), sizeof(float), type, shape);
    case DataType::kDouble:
    case DataType::kComplex128:
      return ReadField(proto.double_data(), sizeof(double), type, shape);
    case DataType::kInt64:
      return ReadField(proto.int64_data(), sizeof(int64_t), type, shape);
    case DataType::kUint32:
    case DataType::kUint64:
      return ReadField(proto.uint64_data(), ElementSize(type), type, shape);
    default:
      return ReadField(proto.int32_data(), ElementSize(type), type, shape);
  }
}

absl::StatusOr<Tensor> Named(const std::string& name,
                             absl::StatusOr<Tensor> tensor) {
  if (tensor.ok()) return tensor;
  return WithContext(absl::StrCat("tensor \"", name, "\""), tensor.status());
}

// The row-major position of the `entry`-th index, or -1 if it is outside.
int64_t SparsePosition(const Tensor& indices, int64_t entry, ShapeView shape) {
  const Shape extents = indices.rank() == 1 ? Shape{NumElements(shape)}
                                            : Shape(shape.begin(), shape.end());
  int64_t position = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const auto index =
        ElementAs<int64_t>(indices, entry * extents.size() + axis);
    if (index < 0 || index >= extents[axis]) return -1;
    position = position * extents[axis] + index;
  }
  return position;
}

}  // namespace

absl::StatusOr<Tensor> TensorReader::Read(const onnx::TensorProto& proto,
                                          std::optional<ByteRange> raw_data) {
  return Named(proto.name(), ReadUnnamed(proto, raw_data));
}

absl::StatusOr<Tensor> TensorReader::Read(
    const onnx::SparseTensorProto& proto) {
  return Named(proto.values().name(), Densify(proto));
}

absl::StatusOr<Tensor> TensorReader::ReadUnnamed(
    const onnx::TensorProto& proto, std::optional<ByteRange> raw_data) {
  const std::optional<DataType> type = DataTypeFromNumber(proto.data_type());
  if (!type)
    return Invalid("its element type ", proto.data_type(), " is unknown");
  if (proto.has_segment()) return Unsupported("it is stored in segments");
  const ShapeView shape(proto.dims().data(), proto.dims_size());
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    return ReadExternal(proto, *type, shape);
  const ByteSource field(proto.raw_data());
  const ByteRange range = raw_data.value_or(ByteRange{&field, 0, field.size()});
  return range.size > 0 ? ReadRaw(range, *type, shape)
                        : ReadTypedField(proto, *type, shape);
}

absl::StatusOr<Tensor> TensorReader::ReadExternal(
    const onnx::TensorProto& proto, DataType type, ShapeView shape) {
  std::string location;
  ByteRange range;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    uint64_t* number = entry.key() == "offset"   ? &range.offset
                       : entry.key() == "length" ? &range.size
                                                 : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(entry.value(), number)) {
      return Invalid("the ", entry.key(), " of its external data is \"",
                     entry.value(), "\"");
    }
  }
  if (range.size == 0) range.size = StoredBytes(type, shape);
  const auto read = [&]() -> absl::StatusOr<Tensor> {
    ABSL_ASSIGN_OR_RETURN(range.source, external_data_.Open(location));
    if (!range.source->Contains(range.offset, range.size)) {
      return Invalid("the file has ", range.source->size(),
                     " bytes, too short for ", range.size, " at offset ",
                     range.offset);
    }
    return ReadRaw(range, type, shape);
  };
  absl::StatusOr<Tensor> tensor = read();
  if (tensor.ok()) return tensor;
  return WithContext(absl::StrCat("external data \"", location, "\""),
                     tensor.status());
}

absl::StatusOr<Tensor> TensorReader::ReadRaw(const ByteRange& range,
                                             DataType type,
                                             ShapeView shape) const {
  if (type == DataType::kString)
    return Invalid("strings cannot be stored as raw bytes");
  if (range.size != StoredBytes(type, shape)) {
    return Invalid("it holds ", range.size, " bytes, but ", type,
                   ShapeString(shape), " needs ", StoredBytes(type, shape));
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  ABSL_RETURN_IF_ERROR(range.source->Read(range.offset, range.size,
                                          tensor.mutable_data(), threads_));
  FinishElements(tensor);
  return tensor;
}

absl::StatusOr<Tensor> TensorReader::Densify(
    const onnx::SparseTensorProto& proto) {
  const ShapeView shape(proto.dims().data(), proto.dims_size());
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  ABSL_ASSIGN_OR_RETURN(const Tensor values,
                        ReadUnnamed(proto.values(), std::nullopt));
  ABSL_ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(values.type(), shape));
  if (dense.type() != DataType::kString)
    std::memset(dense.mutable_data(), 0, dense.byte_size());
  if (values.size() == 0) return dense;

  ABSL_ASSIGN_OR_RETURN(const Tensor indices,
                        ReadUnnamed(proto.indices(), std::nullopt));
  if (!IsInteger(indices.type()) ||
      (indices.shape() != Shape{values.size()} &&
       indices.shape() != Shape{values.size(), dense.rank()})) {
    return Invalid("indices ", indices.type(), ShapeString(indices.shape()),
                   " do not suit ", values.size(), " values in shape ",
                   ShapeString(shape));
  }
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t position = SparsePosition(indices, i, shape);
    if (position < 0)
      return Invalid("sparse index ", i, " lies outside shape ",
                     ShapeString(shape));
    CopyElements(values, i, dense, position, 1);
  }
  return dense;
}

}  // namespace ortolan
