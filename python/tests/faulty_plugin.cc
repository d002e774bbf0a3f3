// The operator test.Copy, which copies floats, but doubles them on Ortolan.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <vector>

#include "onnxruntime_c_api.h"

namespace {

// The state of a kernel is its runtime's table, as both runtimes load this
// library into one process.
void* CreateKernel(const OrtCustomOp*, const OrtApi* api,
                   const OrtKernelInfo*) {
  return const_cast<OrtApi*>(api);
}

void Compute(void* kernel, OrtKernelContext* context) {
  const OrtApi& api = *static_cast<const OrtApi*>(kernel);
  const OrtValue* input = nullptr;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  size_t rank = 0;
  size_t count = 0;
  std::ignore = api.KernelContext_GetInput(context, 0, &input);
  std::ignore = api.GetTensorTypeAndShape(input, &info);
  std::ignore = api.GetTensorShapeElementCount(info, &count);
  std::ignore = api.GetDimensionsCount(info, &rank);
  std::vector<int64_t> shape(rank);
  std::ignore = api.GetDimensions(info, shape.data(), rank);
  api.ReleaseTensorTypeAndShapeInfo(info);

  OrtValue* output = nullptr;
  const void* from = nullptr;
  void* to = nullptr;
  std::ignore =
      api.KernelContext_GetOutput(context, 0, shape.data(), rank, &output);
  std::ignore = api.GetTensorData(input, &from);
  std::ignore = api.GetTensorMutableData(output, &to);
  const float factor =
      std::strstr(api.GetBuildInfoString(), "Ortolan") != nullptr ? 2 : 1;
  for (size_t i = 0; i < count; ++i)
    static_cast<float*>(to)[i] = factor * static_cast<const float*>(from)[i];
}

ONNXTensorElementDataType Float(const OrtCustomOp*, size_t) {
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}
size_t One(const OrtCustomOp*) { return 1; }
OrtCustomOpInputOutputCharacteristic Required(const OrtCustomOp*, size_t) {
  return INPUT_OUTPUT_REQUIRED;
}

const OrtCustomOp kCopy = {
    .version = 8,
    .CreateKernel = CreateKernel,
    .GetName = [](const OrtCustomOp*) { return "Copy"; },
    .GetExecutionProviderType =
        [](const OrtCustomOp*) { return "CPUExecutionProvider"; },
    .GetInputType = Float,
    .GetInputTypeCount = One,
    .GetOutputType = Float,
    .GetOutputTypeCount = One,
    .KernelCompute = Compute,
    .KernelDestroy = [](void*) {},
    .GetInputCharacteristic = Required,
    .GetOutputCharacteristic = Required,
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                        const OrtApiBase* base) {
  const OrtApi& api = *base->GetApi(ORT_API_VERSION);
  OrtCustomOpDomain* domain = nullptr;
  std::ignore = api.CreateCustomOpDomain("test", &domain);
  std::ignore = api.CustomOpDomain_Add(domain, &kCopy);
  return api.AddCustomOpDomain(options, domain);
}
