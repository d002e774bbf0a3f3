#include "abi/plugin/host.h"

#include <optional>
#include <string>

#include "abi/objects/type_info.h"
#include "abi/objects/value.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace ortolan::plugin {

absl::Status Host::Check(OrtStatus* status) const {
  if (status == nullptr) return absl::OkStatus();
  const absl::Cleanup release = [&] { api_->ReleaseStatus(status); };
  return absl::UnknownError(api_->GetErrorMessage(status));
}

OrtStatus* Host::Report(const absl::Status& status) const {
  if (status.ok()) return nullptr;
  const OrtErrorCode code =
      absl::IsInvalidArgument(status) ? ORT_INVALID_ARGUMENT
      : absl::IsUnimplemented(status) ? ORT_NOT_IMPLEMENTED
                                      : ORT_FAIL;
  return api_->CreateStatus(code, absl::StatusMessageAsCStr(status));
}

absl::StatusOr<DataType> Host::ElementType(
    const OrtTensorTypeAndShapeInfo* info) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto number,
      Get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info));
  const std::optional<DataType> type = capi::FromOrtType(number);
  if (!type || *type == DataType::kUndefined)
    return Unsupported("element type ", number, " is unknown");
  return *type;
}

absl::StatusOr<Shape> Host::Dimensions(
    const OrtTensorTypeAndShapeInfo* info) const {
  ABSL_ASSIGN_OR_RETURN(const size_t rank,
                        Get<size_t>(&OrtApi::GetDimensionsCount, info));
  Shape shape(rank);
  ABSL_RETURN_IF_ERROR(Check(api_->GetDimensions(info, shape.data(), rank)));
  return shape;
}

absl::StatusOr<Tensor> Host::View(const OrtValue* value) const {
  ABSL_ASSIGN_OR_RETURN(auto* info, Get<OrtTensorTypeAndShapeInfo*>(
                                        &OrtApi::GetTensorTypeAndShape, value));
  const absl::Cleanup release = [&] {
    api_->ReleaseTensorTypeAndShapeInfo(info);
  };
  ABSL_ASSIGN_OR_RETURN(const DataType type, ElementType(info));
  ABSL_ASSIGN_OR_RETURN(const Shape shape, Dimensions(info));
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  if (type == DataType::kString) return Tensor(type, shape, nullptr);
  ABSL_ASSIGN_OR_RETURN(void* data, Get<void*>(&OrtApi::GetTensorMutableData,
                                               const_cast<OrtValue*>(value)));
  return Tensor(type, shape, data);
}

absl::StatusOr<Tensor> Host::Copy(const OrtValue* value) const {
  ABSL_ASSIGN_OR_RETURN(const Tensor view, View(value));
  ABSL_ASSIGN_OR_RETURN(Tensor copy,
                        Tensor::Allocate(view.type(), view.shape()));
  if (view.type() != DataType::kString) {
    OrtValue(view.type(), view.shape(), view.mutable_data()).CopyTo(copy);
    return copy;
  }
  for (int64_t i = 0; i < copy.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const size_t length,
        Get<size_t>(&OrtApi::GetStringTensorElementLength, value, i));
    std::string& text = copy.mutable_data<std::string>()[i];
    text.resize(length);
    ABSL_RETURN_IF_ERROR(
        Check(api_->GetStringTensorElement(value, length, i, text.data())));
  }
  return copy;
}

absl::StatusOr<Value> Host::Input(const OrtKernelContext* context,
                                  size_t index) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto* value,
      Get<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, index));
  if (value == nullptr) return Value();
  ABSL_ASSIGN_OR_RETURN(const Tensor view, View(value));
  return OrtValue(view.type(), view.shape(), view.mutable_data()).ToRuntime();
}

absl::StatusOr<Tensor> Host::Output(OrtKernelContext* context, size_t index,
                                    DataType type, ShapeView shape) const {
  ABSL_ASSIGN_OR_RETURN(
      auto* value, Get<OrtValue*>(&OrtApi::KernelContext_GetOutput, context,
                                  index, shape.data(), shape.size()));
  if (value == nullptr) return Tensor();
  ABSL_ASSIGN_OR_RETURN(void* data,
                        Get<void*>(&OrtApi::GetTensorMutableData, value));
  return Tensor(type, shape, data);
}

OrtStatus* RuntimeIsTooOld(const OrtApiBase& base, uint32_t version) {
  const std::string message =
      absl::StrCat("Ortolan's plugin needs ONNX Runtime 1.", version,
                   " or later for this, not ", base.GetVersionString());
  return base.GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
}

}  // namespace ortolan::plugin
