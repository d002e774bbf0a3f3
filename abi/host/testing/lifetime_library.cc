// A custom-op library that records what becomes of it in the environment
// variable EVENTS, which outlives it. Its descriptor is of the first version.

#include <cstddef>
#include <cstdlib>
#include <string>

#include "onnxruntime_c_api.h"

namespace {

void Record(const char* event) {
  const char* earlier = std::getenv("EVENTS");
  setenv("EVENTS",
         (std::string(earlier == nullptr ? "" : earlier) + event).c_str(), 1);
}

[[gnu::destructor]] void Unload() { Record("unload;"); }

constexpr OrtCustomOp kOp = {
    .version = 1,
    .CreateKernel = [](const OrtCustomOp*, const OrtApi*,
                       const OrtKernelInfo*) -> void* {
      Record("create;");
      return nullptr;
    },
    .GetName = [](const OrtCustomOp*) { return "Op"; },
    .GetInputTypeCount = [](const OrtCustomOp*) { return size_t{0}; },
    .GetOutputType = [](const OrtCustomOp*,
                        size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; },
    .GetOutputTypeCount = [](const OrtCustomOp*) { return size_t{1}; },
    .KernelCompute = [](void*, OrtKernelContext*) {},
    .KernelDestroy = [](void*) { Record("destroy;"); },
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                        const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(1);
  OrtCustomOpDomain* domain = nullptr;
  OrtStatus* status = api->CreateCustomOpDomain("test", &domain);
  if (status == nullptr) status = api->CustomOpDomain_Add(domain, &kOp);
  if (status == nullptr) status = api->AddCustomOpDomain(options, domain);
  api->ReleaseCustomOpDomain(domain);
  return status;
}
