#include "abi/host/shape_inference.h"

#include <cstddef>
#include <string_view>

#include "abi/host/plugin_call.h"
#include "abi/host/slots.h"
#include "abi/objects/slot.h"
#include "runtime/base/status.h"

struct OrtShapeInferContext {
  const OrtKernelInfo& info;
  std::vector<OrtTensorTypeAndShapeInfo>& inputs;
  std::vector<ortolan::DataType>& output_types;
};

namespace ortolan {
namespace {

void ShapeInferContext_GetInputCount(const OrtShapeInferContext& context,
                                     size_t& out) {
  out = context.inputs.size();
}

// The context keeps the result.
absl::Status ShapeInferContext_GetInputTypeShape(
    const OrtShapeInferContext& context, size_t index,
    OrtTensorTypeAndShapeInfo*& out) {
  if (index >= context.inputs.size())
    return Invalid("index ", index, " is beyond the node's ",
                   context.inputs.size(), " inputs");
  out = &context.inputs[index];
  return absl::OkStatus();
}

absl::Status ShapeInferContext_GetAttribute(const OrtShapeInferContext& context,
                                            std::string_view name,
                                            const OrtOpAttr*& out) {
  out = context.info.FindAttribute(name);
  return out != nullptr ? absl::OkStatus()
                        : Invalid("the node has no attribute \"", name, "\"");
}

// A node may lack the optional outputs that its operator describes.
void ShapeInferContext_SetOutputTypeShape(
    const OrtShapeInferContext& context, size_t index,
    const OrtTensorTypeAndShapeInfo& output) {
  if (index < context.output_types.size())
    context.output_types[index] = output.type;
}

}  // namespace

absl::StatusOr<std::vector<DataType>> CallShapeFunction(
    const Descriptor& descriptor, const OrtKernelInfo& info,
    std::vector<OrtTensorTypeAndShapeInfo> inputs) {
  std::vector<DataType> types(info.outputs.size(), DataType::kUndefined);
  OrtShapeInferContext context{info, inputs, types};
  const absl::Status status = CallPlugin([&] {
    // ONNX Runtime ignores the status, and its lite API returns one that is
    // already released. So it is never read or freed.
    descriptor.callbacks.InferOutputShapeFn(descriptor.original, &context);
    return absl::OkStatus();
  });
  if (!status.ok()) return WithContext("shape inference", status);
  return types;
}

void FillShapeInferenceSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, ShapeInferContext_GetInputCount);
  ORTOLAN_SLOT(api, ShapeInferContext_GetInputTypeShape);
  ORTOLAN_SLOT(api, ShapeInferContext_GetAttribute);
  ORTOLAN_SLOT(api, ShapeInferContext_SetOutputTypeShape);
}

}  // namespace ortolan
