// A descriptor that tests fill with data instead of callbacks. It needs only
// ONNX Runtime's header.

#ifndef ORTOLAN_ABI_HOST_TESTING_TEST_OP_H_
#define ORTOLAN_ABI_HOST_TESTING_TEST_OP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "onnxruntime_c_api.h"

namespace ortolan::test_ops {

inline constexpr int kAny = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
inline constexpr int kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
inline constexpr int kInt64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
inline constexpr int kString = ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
inline constexpr int kOptional = INPUT_OUTPUT_OPTIONAL;
inline constexpr int kVariadic = INPUT_OUTPUT_VARIADIC;

// Numbers rather than enumerations, so that they can be wrong.
struct TestParameter {
  int type = kFloat;
  int characteristic = INPUT_OUTPUT_REQUIRED;
};

using TestKernel = std::function<OrtStatus*(OrtKernelContext*)>;

struct TestOpSpec {
  std::string name = "Op";
  std::vector<TestParameter> inputs = {{}};
  std::vector<TestParameter> outputs = {{}};
  std::function<TestKernel(const OrtKernelInfo*)> create;
  std::function<OrtStatus*(OrtShapeInferContext*)> infer;
  uint32_t version = ORT_API_VERSION;
  std::string provider = "CPUExecutionProvider";
  int min_arity = 1;
  bool homogeneous = true;
  int first_opset = 1;
  int last_opset = std::numeric_limits<int>::max();
};

struct TestOp : OrtCustomOp {
  static const TestOpSpec& Of(const OrtCustomOp* op) {
    return static_cast<const TestOp*>(op)->spec;
  }

  explicit TestOp(TestOpSpec description = {})
      : OrtCustomOp{.version = description.version},
        spec(std::move(description)) {
    using Self = const OrtCustomOp*;
    using Type = ONNXTensorElementDataType;
    using Characteristic = OrtCustomOpInputOutputCharacteristic;
    GetName = [](Self op) { return Of(op).name.c_str(); };
    GetExecutionProviderType = [](Self op) { return Of(op).provider.c_str(); };
    GetInputTypeCount = [](Self op) { return Of(op).inputs.size(); };
    GetOutputTypeCount = [](Self op) { return Of(op).outputs.size(); };
    GetInputType = [](Self op, size_t i) {
      return static_cast<Type>(Of(op).inputs.at(i).type);
    };
    GetOutputType = [](Self op, size_t i) {
      return static_cast<Type>(Of(op).outputs.at(i).type);
    };
    GetInputCharacteristic = [](Self op, size_t i) {
      return static_cast<Characteristic>(Of(op).inputs.at(i).characteristic);
    };
    GetOutputCharacteristic = [](Self op, size_t i) {
      return static_cast<Characteristic>(Of(op).outputs.at(i).characteristic);
    };
    GetInputMemoryType = [](Self, size_t) { return OrtMemTypeDefault; };
    GetVariadicInputMinArity =
        GetVariadicOutputMinArity = [](Self op) { return Of(op).min_arity; };
    GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity =
        [](Self op) -> int { return Of(op).homogeneous; };
    GetStartVersion = [](Self op) { return Of(op).first_opset; };
    GetEndVersion = [](Self op) { return Of(op).last_opset; };
    if (spec.infer)
      InferOutputShapeFn = [](Self op, OrtShapeInferContext* context) {
        return Of(op).infer(context);
      };

    // A host must call the second generation if, and only if, the version has
    // it.
    CreateKernelV2 = [](Self op, const OrtApi*, const OrtKernelInfo* info,
                        void** kernel) -> OrtStatus* {
      *kernel = new TestKernel(Of(op).create(info));
      return nullptr;
    };
    KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
      return (*static_cast<TestKernel*>(kernel))(context);
    };
    if (version < 16) {
      CreateKernel = [](Self op, const OrtApi*,
                        const OrtKernelInfo* info) -> void* {
        return new TestKernel(Of(op).create(info));
      };
      KernelCompute = [](void* kernel, OrtKernelContext* context) {
        (*static_cast<TestKernel*>(kernel))(context);
      };
      CreateKernelV2 = [](Self, const OrtApi*, const OrtKernelInfo*,
                          void**) -> OrtStatus* { __builtin_trap(); };
      KernelComputeV2 = [](void*, OrtKernelContext*) -> OrtStatus* {
        __builtin_trap();
      };
    }
    KernelDestroy = [](void* kernel) {
      delete static_cast<TestKernel*>(kernel);
    };
  }

  TestOpSpec spec;
};

}  // namespace ortolan::test_ops

#endif  // ORTOLAN_ABI_HOST_TESTING_TEST_OP_H_
