// A custom-op library whose kernel throws. It is built by the system's
// compiler, so its C++ runtime is not the one that the wheel bundles.

#include <stdexcept>

#include "abi/host/testing/test_op.h"

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                        const OrtApiBase* base) {
  static const ortolan::test_ops::TestOp op(
      {.create = [](const OrtKernelInfo*) {
        return [](OrtKernelContext*) -> OrtStatus* {
          throw std::runtime_error("from another libstdc++");
        };
      }});
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  static OrtCustomOpDomain* domain = nullptr;
  OrtStatus* status = api->CreateCustomOpDomain("test", &domain);
  if (status == nullptr) status = api->CustomOpDomain_Add(domain, &op);
  if (status == nullptr) status = api->AddCustomOpDomain(options, domain);
  return status;
}
