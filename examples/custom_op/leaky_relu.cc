// A custom-op library that needs nothing but ONNX Runtime's headers, and runs
// unchanged in ONNX Runtime and in Ortolan:
//
//   c++ -std=c++17 -O3 -shared -fPIC -I<headers> leaky_relu.cc -o
//   libleaky_relu.so

#include <cstdint>
#include <memory>

// The host passes its table of functions in, so the library links no runtime.
#define ORT_API_MANUAL_INIT
#include "onnxruntime_cxx_api.h"
#include "onnxruntime_lite_custom_op.h"

namespace {

class LeakyRelu {
 public:
  LeakyRelu(const OrtApi* api, const OrtKernelInfo* info) {
    // An absent attribute is an error that leaves the default in place.
    api->ReleaseStatus(
        api->KernelInfoGetAttribute_float(info, "alpha", &alpha_));
  }

  void Compute(const Ort::Custom::Tensor<float>& x,
               Ort::Custom::Tensor<float>& y) {
    const float* in = x.Data();
    float* out = y.Allocate(x.Shape());
    const int64_t count = x.NumberOfElement();
    for (int64_t i = 0; i < count; ++i)
      out[i] = in[i] < 0 ? alpha_ * in[i] : in[i];
  }

 private:
  float alpha_ = 0.01f;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(
    OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  // Both must outlive the sessions that use them.
  static const std::unique_ptr<Ort::Custom::OrtLiteCustomOp> op(
      Ort::Custom::CreateLiteCustomOp<LeakyRelu>("LeakyRelu",
                                                 "CPUExecutionProvider"));
  static const Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain result("example");
    result.Add(op.get());
    return result;
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
