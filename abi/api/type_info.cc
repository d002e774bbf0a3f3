#include "abi/objects/type_info.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

using TensorInfo = OrtTensorTypeAndShapeInfo;

absl::Status SetTensorElementType(TensorInfo& info, int32_t type) {
  const std::optional<DataType> known = FromOrtType(type);
  if (!known) return Invalid("there is no element type ", type);
  info.type = *known;
  return absl::OkStatus();
}

absl::Status SetDimensions(TensorInfo& info, const int64_t* dims, size_t rank) {
  ABSL_RETURN_IF_ERROR(CheckArray("dimensions", dims, rank));
  if (std::any_of(dims, dims + rank, [](int64_t dim) { return dim < -1; })) {
    return Invalid("a dimension must be -1 or more, unlike those of ",
                   ShapeString({dims, rank}));
  }
  info.has_shape = true;
  info.dims.assign(dims, dims + rank);
  if (!info.names.empty()) info.names.resize(rank);
  return absl::OkStatus();
}

absl::Status SetSymbolicDimensions(TensorInfo& info, const char** names,
                                   size_t count) {
  ABSL_RETURN_IF_ERROR(CheckPointers("names", names, count));
  info.has_shape = true;
  info.dims.resize(std::max(info.dims.size(), count), -1);
  info.names.assign(names, names + count);
  info.names.resize(info.dims.size());
  return absl::OkStatus();
}

// These two fill as many entries as fit.
absl::Status GetDimensions(const TensorInfo& info, int64_t* dims,
                           size_t capacity) {
  const size_t count = std::min(capacity, info.dims.size());
  ABSL_RETURN_IF_ERROR(CheckArray("dimensions", dims, count));
  std::copy_n(info.dims.begin(), count, dims);
  return absl::OkStatus();
}

absl::Status GetSymbolicDimensions(const TensorInfo& info, const char** names,
                                   size_t capacity) {
  const size_t count = std::min(capacity, info.dims.size());
  ABSL_RETURN_IF_ERROR(CheckArray("names", names, count));
  for (size_t i = 0; i < count; ++i)
    names[i] = i < info.names.size() ? info.names[i].c_str() : "";
  return absl::OkStatus();
}

absl::Status GetTensorShapeElementCount(const TensorInfo& info, size_t& out) {
  int64_t count = 1;
  for (int64_t dim : info.dims)
    count = dim < 0 || count < 0 ? -1 : SaturatingMul(count, dim);
  if (count < 0 || count == INT64_MAX) {
    return OrtError(ORT_FAIL, absl::StrCat("the shape ", ShapeString(info.dims),
                                           " has no element count"));
  }
  out = count;
  return absl::OkStatus();
}

void CastTypeInfoToTensorInfo(const OrtTypeInfo& info, const TensorInfo*& out) {
  out = info.kind() == ONNX_TYPE_TENSOR ? &info.tensor : nullptr;
}

template <typename View, ONNXType kKind>
void CastTo(const OrtTypeInfo& info, const View*& out) {
  out = info.kind() == kKind ? &info : nullptr;
}

template <typename View>
void GetContent(const View& view, OrtTypeInfo*& out) {
  out = new OrtTypeInfo(static_cast<const OrtTypeInfo&>(view).Content());
}

void GetMapKeyType(const OrtMapTypeInfo& map, ONNXTensorElementDataType& out) {
  out = ToOrtType(static_cast<const OrtTypeInfo&>(map).type.key);
}

void GetDenotationFromTypeInfo(const OrtTypeInfo& info, const char*& out,
                               size_t& length) {
  out = info.denotation.c_str();
  length = info.denotation.size();
}

}  // namespace

void FillTypeInfoSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, CreateTensorTypeAndShapeInfo,
                  [](TensorInfo*& out) { out = new TensorInfo; });
  ORTOLAN_RELEASE_SLOT(api, TensorTypeAndShapeInfo);
  ORTOLAN_SLOT(api, SetTensorElementType);
  ORTOLAN_SLOT(api, SetDimensions);
  ORTOLAN_SLOT(api, SetSymbolicDimensions);
  ORTOLAN_SLOT_AS(api, GetTensorElementType,
                  [](const TensorInfo& info, ONNXTensorElementDataType& out) {
                    out = ToOrtType(info.type);
                  });
  ORTOLAN_SLOT_AS(api, TensorTypeAndShape_HasShape,
                  [](const TensorInfo& info) { return info.has_shape; });
  ORTOLAN_SLOT_AS(
      api, GetDimensionsCount,
      [](const TensorInfo& info, size_t& out) { out = info.dims.size(); });
  ORTOLAN_SLOT(api, GetDimensions);
  ORTOLAN_SLOT(api, GetSymbolicDimensions);
  ORTOLAN_SLOT(api, GetTensorShapeElementCount);

  ORTOLAN_RELEASE_SLOT(api, TypeInfo);
  ORTOLAN_SLOT_AS(
      api, GetOnnxTypeFromTypeInfo,
      [](const OrtTypeInfo& info, ONNXType& out) { out = info.kind(); });
  ORTOLAN_SLOT(api, GetDenotationFromTypeInfo);
  ORTOLAN_SLOT(api, CastTypeInfoToTensorInfo);
  ORTOLAN_SLOT_AS(api, CastTypeInfoToMapTypeInfo,
                  CastTo<OrtMapTypeInfo, ONNX_TYPE_MAP>);
  ORTOLAN_SLOT_AS(api, CastTypeInfoToSequenceTypeInfo,
                  CastTo<OrtSequenceTypeInfo, ONNX_TYPE_SEQUENCE>);
  ORTOLAN_SLOT_AS(api, CastTypeInfoToOptionalTypeInfo,
                  CastTo<OrtOptionalTypeInfo, ONNX_TYPE_OPTIONAL>);
  ORTOLAN_SLOT(api, GetMapKeyType);
  ORTOLAN_SLOT_AS(api, GetMapValueType, GetContent<OrtMapTypeInfo>);
  ORTOLAN_SLOT_AS(api, GetSequenceElementType, GetContent<OrtSequenceTypeInfo>);
  ORTOLAN_SLOT_AS(api, GetOptionalContainedTypeInfo,
                  GetContent<OrtOptionalTypeInfo>);
  // The API hands these out only as views into an OrtTypeInfo.
  api.ReleaseMapTypeInfo = [](OrtMapTypeInfo*) {};
  api.ReleaseSequenceTypeInfo = [](OrtSequenceTypeInfo*) {};
}

}  // namespace ortolan::capi
