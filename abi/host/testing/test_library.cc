// A custom-op library, on ONNX Runtime's headers alone, that uses all that a
// host offers. Tests run it in ONNX Runtime and in Ortolan, and compare.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#define ORT_API_MANUAL_INIT
#include "abi/host/testing/test_op.h"
#include "onnxruntime_cxx_api.h"
#include "onnxruntime_lite_custom_op.h"

namespace ortolan::test_ops {
namespace {

using Info = Ort::ConstKernelInfo;
using Context = Ort::KernelContext;

template <typename Body>
TestKernel Kernel(Body body) {
  return [body](OrtKernelContext* context) -> OrtStatus* {
    body(Context(context));
    return nullptr;
  };
}

template <typename Body>
auto Stateless(Body body) {
  return [body](const OrtKernelInfo*) { return Kernel(body); };
}

template <typename T>
void Emit(Context context, size_t index, const std::vector<T>& values) {
  std::copy(values.begin(), values.end(),
            context.GetOutput(index, {static_cast<int64_t>(values.size())})
                .GetTensorMutableData<T>());
}

void EmitLines(Context context, const std::vector<std::string>& lines) {
  Ort::UnownedValue output =
      context.GetOutput(0, {static_cast<int64_t>(lines.size())});
  for (size_t i = 0; i < lines.size(); ++i)
    output.FillStringTensorElement(lines[i].c_str(), i);
}

std::vector<int64_t> ShapeOf(Ort::ConstValue value) {
  return value.GetTensorTypeAndShapeInfo().GetShape();
}

std::vector<float> FloatsOf(Ort::ConstValue value) {
  const float* data = value.GetTensorData<float>();
  return {data, data + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

template <typename List>
std::string Join(const List& list) {
  std::ostringstream text;
  for (const auto& item : list) text << item << ',';
  return text.str();
}

// What a call gives, or the code of its error.
template <typename Call>
std::string Outcome(Call call) {
  try {
    std::ostringstream text;
    text << call();
    return text.str();
  } catch (const Ort::Exception& error) {
    return "error " + std::to_string(error.GetOrtErrorCode());
  }
}

std::string Describe(const Ort::TypeInfo& type) {
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  return std::to_string(tensor.GetElementType()) + ":" +
         Join(tensor.GetShape()) + Join(tensor.GetSymbolicDimensions());
}

// Outputs all that the kernel could learn of its node.
TestKernel DescribeNode(const OrtKernelInfo* original) {
  const Ort::KernelInfo info = Info(original).Copy();
  const OrtApi& api = Ort::GetApi();
  Ort::AllocatorWithDefaultOptions allocator;
  int first_is_constant = 0;
  int second_is_constant = 0;
  info.GetTensorConstantInput(0, &first_is_constant);
  const Ort::ConstValue constant =
      info.GetTensorConstantInput(1, &second_is_constant);
  const auto short_buffer = [&](auto call, auto* buffer, const char* name) {
    size_t size = 1;
    const Ort::Status status(call(info, name, buffer, &size));
    return std::to_string(status.GetErrorCode()) + "/" + std::to_string(size);
  };
  char letter = 0;
  float number = 0;
  return Kernel(
      [lines = std::vector<std::string>{
           info.GetNodeName(),
           info.GetOperatorDomain(),
           info.GetOperatorType(),
           Outcome([&] { return info.GetOperatorSinceVersion(); }),
           Outcome([&] { return info.GetInputCount(); }),
           Outcome([&] { return info.GetOutputCount(); }),
           info.GetInputName(0),
           info.GetOutputName(0),
           Outcome([&] { return info.GetInputName(9); }),
           Describe(info.GetInputTypeInfo(0)),
           Describe(info.GetInputTypeInfo(1)),
           Describe(info.GetOutputTypeInfo(0)),
           Join(std::vector{first_is_constant, second_is_constant}),
           Join(FloatsOf(constant)),
           Outcome([&] { return info.GetAttribute<int64_t>("i"); }),
           Outcome([&] { return info.GetAttribute<float>("f"); }),
           info.GetAttribute<std::string>("s"),
           Join(info.GetAttributes<int64_t>("ints")),
           Join(info.GetAttributes<float>("floats")),
           Join(FloatsOf(info.GetTensorAttribute("t", allocator).GetConst())),
           Outcome([&] { return info.GetAttribute<float>("i"); }),
           Outcome([&] { return info.GetAttribute<float>("absent"); }),
           short_buffer(api.KernelInfoGetAttribute_string, &letter, "s"),
           short_buffer(api.KernelInfoGetAttributeArray_float, &number,
                        "floats"),
           info.GetConfigEntries().GetValue("test.key"),
       }](Context context) { EmitLines(context, lines); });
}

// Fills a tensor of the input's shape with ones, of the type that its
// attributes spell out between them.
TestOpSpec Ones() {
  return {.name = "Ones",
          .inputs = {{kAny}},
          .outputs = {{kAny}},
          .create = Stateless([](Context context) {
            Ort::UnownedValue output =
                context.GetOutput(0, ShapeOf(context.GetInput(0)));
            const auto info = output.GetTensorTypeAndShapeInfo();
            if (info.GetElementType() != kInt64)
              throw std::runtime_error("the output is not int64");
            std::fill_n(output.GetTensorMutableData<int64_t>(),
                        info.GetElementCount(), 1);
          }),
          .infer = [](OrtShapeInferContext* raw) -> OrtStatus* {
            Ort::ShapeInferContext context(&Ort::GetApi(), raw);
            if (context.GetInputShape(0).size() != 2)
              throw std::runtime_error("Ones takes a matrix");
            std::ostringstream text;
            text << context.GetAttrFloat("f") << context.GetAttrString("s")
                 << Join(context.GetAttrInts("ints"))
                 << Join(context.GetAttrFloats("floats"))
                 << Join(context.GetAttrStrings("strings"));
            if (text.str() != "0.5text1,2,1.5,2.5,a,bc,")
              throw std::runtime_error("read " + text.str());
            return context
                .SetOutputShape(0, context.GetInputShape(0),
                                static_cast<ONNXTensorElementDataType>(
                                    context.GetAttrInt("to")))
                .release();
          }};
}

// Copies each input, of any type, to the output of its position.
void CopyAll(Context context) {
  for (size_t i = 0; i < context.GetInputCount(); ++i) {
    const Ort::ConstValue input = context.GetInput(i);
    const auto info = input.GetTensorTypeAndShapeInfo();
    Ort::UnownedValue output = context.GetOutput(i, info.GetShape());
    if (info.GetElementType() == kString) {
      for (size_t j = 0; j < info.GetElementCount(); ++j)
        output.FillStringTensorElement(input.GetStringTensorElement(j).c_str(),
                                       j);
    } else if (info.GetElementCount() > 0) {
      std::memcpy(output.GetTensorMutableRawData(), input.GetTensorRawData(),
                  input.GetTensorSizeInBytes());
    }
  }
}

// Output 0 tells which arguments the kernel sees.
void Presence(Context context) {
  std::vector<int64_t> seen = {static_cast<int64_t>(context.GetInputCount()),
                               static_cast<int64_t>(context.GetOutputCount())};
  for (size_t i = 0; i < 4; ++i) seen.push_back(context.GetInput(i) != nullptr);
  for (size_t i = 1; i < 4; ++i) {
    Ort::UnownedValue output = context.GetOutput(i, {});
    seen.push_back(output != nullptr);
    if (output == nullptr) continue;
    *output.GetTensorMutableData<float>() = static_cast<float>(i);
    seen.push_back(context.GetOutput(i, {}).GetTensorMutableRawData() ==
                   output.GetTensorMutableRawData());
  }
  Emit(context, 0, seen);
}

// Squares on the host's threads, through a scratch buffer.
TestKernel ParallelSquare(const OrtKernelInfo* info) {
  OrtAllocator* own = nullptr;
  Ort::ThrowOnError(
      Ort::GetApi().KernelInfoGetAllocator(info, OrtMemTypeDefault, &own));
  std::shared_ptr<OrtAllocator> allocator(own, Ort::GetApi().ReleaseAllocator);
  return Kernel([allocator, batches = Info(info).GetAttribute<int64_t>(
                                "batches")](Context context) {
    const std::vector<float> x = FloatsOf(context.GetInput(0));
    const OrtMemoryInfo* memory = allocator->Info(allocator.get());
    void* scratch = nullptr;
    Ort::ThrowOnError(Ort::GetApi().KernelContext_GetScratchBuffer(
        context.GetOrtKernelContext(), memory, x.size() * sizeof(float),
        &scratch));
    auto* values = static_cast<float*>(scratch);
    std::copy(x.begin(), x.end(), values);
    context.ParallelFor(
        [](void* data, size_t i) {
          static_cast<float*>(data)[i] *= static_cast<float*>(data)[i];
        },
        x.size(), batches, values);
    Emit(context, 0, std::vector(values, values + x.size()));
    Ort::Allocator(context.GetAllocator(*memory)).Free(scratch);
  });
}

// The two smallest of min(x, 3), by Clip without its lower bound and by TopK.
TestKernel SmallestClipped(const OrtKernelInfo* info) {
  const char* constraints[] = {"T", "I"};
  const ONNXTensorElementDataType types[] = {
      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64};
  const int64_t numbers[] = {-1, 0, 1};
  const Ort::OpAttr attributes[] = {
      {"axis", &numbers[0], 1, ORT_OP_ATTR_INT},
      {"largest", &numbers[1], 1, ORT_OP_ATTR_INT},
      {"sorted", &numbers[2], 1, ORT_OP_ATTR_INT}};
  auto clip = std::make_shared<Ort::Op>(Ort::Op::Create(
      info, "Clip", "", 13, constraints, types, 1, nullptr, 0, 3, 1));
  auto top = std::make_shared<Ort::Op>(Ort::Op::Create(
      info, "TopK", "", 11, constraints, types, 2, attributes, 3, 2, 2));
  return Kernel([clip, top](Context context) {
    Ort::AllocatorWithDefaultOptions allocator;
    const std::vector<int64_t> shape = ShapeOf(context.GetInput(0));
    const int64_t one = 1;
    Ort::Value limit = Ort::Value::CreateTensor<float>(allocator, nullptr, 0);
    Ort::Value count = Ort::Value::CreateTensor<int64_t>(allocator, &one, 1);
    Ort::Value clipped =
        Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
    *limit.GetTensorMutableData<float>() = 3;
    *count.GetTensorMutableData<int64_t>() = 2;
    const OrtValue* clip_inputs[] = {context.GetInput(0), nullptr, limit};
    OrtValue* clip_outputs[] = {clipped};
    clip->Invoke(context.GetOrtKernelContext(), clip_inputs, 3, clip_outputs,
                 1);
    const OrtValue* top_inputs[] = {clipped, count};
    OrtValue* top_outputs[] = {context.GetOutput(0, {2}),
                               context.GetOutput(1, {2})};
    top->Invoke(context.GetOrtKernelContext(), top_inputs, 2, top_outputs, 2);
  });
}

// Outputs the number of kernels so far, the calls of this one, and the
// addresses of its input and output.
TestKernel Bookkeeping(const OrtKernelInfo*) {
  static std::atomic<int64_t> kernels = 0;
  ++kernels;
  return Kernel(
      [calls = std::make_shared<std::atomic<int64_t>>()](Context context) {
        Emit<int64_t>(
            context, 0,
            {kernels, ++*calls,
             reinterpret_cast<int64_t>(context.GetInput(0).GetTensorRawData()),
             reinterpret_cast<int64_t>(
                 context.GetOutput(0, {4}).GetTensorRawData())});
      });
}

TestKernel Logging(const OrtKernelInfo* info) {
  Ort::ThrowOnError(Info(info).GetLogger().LogMessage(
      ORT_LOGGING_LEVEL_ERROR, __FILE__, __LINE__, "", "logged at creation"));
  return Kernel([](Context context) {
    Ort::ThrowOnError(context.GetLogger().LogMessage(
        ORT_LOGGING_LEVEL_ERROR, __FILE__, __LINE__, "", "logged in a run"));
    Ort::ThrowOnError(context.GetLogger().LogMessage(
        ORT_LOGGING_LEVEL_VERBOSE, __FILE__, __LINE__, "", "too quiet"));
    CopyAll(context);
  });
}

// Its input picks a fault, or none.
OrtStatus* Misbehave(OrtKernelContext* raw) {
  const Context context(raw);
  switch (*context.GetInput(0).GetTensorData<int64_t>()) {
    case 1:
      return Ort::Status("the kernel declines", ORT_INVALID_ARGUMENT).release();
    case 2:
      throw std::runtime_error("the kernel throws");
    case 3:
      throw 3;
    case 4:
      return nullptr;
    case 5:
      context.GetOutput(0, {-1});
      break;
    case 6:
      context.GetOutput(0, {2});
      break;
    case 7:
      context.ParallelFor(
          [](void*, size_t) { throw std::runtime_error("a task throws"); }, 100,
          0, nullptr);
      break;
    default:
      break;
  }
  Emit<float>(context, 0, {1});
  return nullptr;
}

// Outputs `tag`, to show which descriptor ran.
TestOpSpec Tagged(int64_t tag, TestOpSpec spec) {
  spec.outputs = {{kInt64}};
  spec.create =
      Stateless([tag](Context context) { Emit<int64_t>(context, 0, {tag}); });
  return spec;
}

void LiteScale(const Ort::Custom::Tensor<float>& x, float factor,
               Ort::Custom::Tensor<float>& y) {
  float* out = y.Allocate(x.Shape());
  for (int64_t i = 0; i < x.NumberOfElement(); ++i)
    out[i] = x.Data()[i] * factor;
}

std::deque<TestOp> MakeOps() {
  std::deque<TestOp> ops;
  for (const TestOpSpec& spec : std::vector<TestOpSpec>{
           {"Describe", {{}, {}}, {{kString}}, DescribeNode},
           Ones(),
           {"Copy", {{kAny}}, {{kAny}}, Stateless(CopyAll)},
           {.name = "CopyAll",
            .inputs = {{kAny, kVariadic}},
            .outputs = {{kAny, kVariadic}},
            .create = Stateless(CopyAll),
            .homogeneous = false},
           {"Presence",
            {{}, {kFloat, kOptional}, {kFloat, kOptional}},
            {{kInt64}, {kFloat, kOptional}, {kFloat, kOptional}},
            Stateless(Presence)},
           {"ParallelSquare", {{}}, {{}}, ParallelSquare},
           {"SmallestClipped", {{}}, {{}, {kInt64}}, SmallestClipped},
           {"Bookkeeping", {{}}, {{kInt64}}, Bookkeeping},
           {"Logging", {{}}, {{}}, Logging},
           {"Misbehave",
            {{kInt64}},
            {{}},
            [](const OrtKernelInfo*) { return Misbehave; }},
           {"OnlyFirst", {{}}, {{}, {kFloat, kOptional}}, Stateless(CopyAll)},
           {"OnlyFirstOfRequired", {{}}, {{}, {}}, Stateless(CopyAll)},
           {"Uncreatable",
            {{}},
            {{}},
            [](const OrtKernelInfo*) -> TestKernel {
              throw std::runtime_error("no kernel today");
            }},
           Tagged(1, {.name = "ByType", .inputs = {{kFloat}}}),
           Tagged(2, {.name = "ByType", .inputs = {{kInt64}}}),
           Tagged(1, {.name = "ByOpset", .first_opset = 1, .last_opset = 2}),
           Tagged(3, {.name = "ByOpset", .first_opset = 3, .last_opset = 4}),
           Tagged(1,
                  {.name = "ByProvider", .provider = "CUDAExecutionProvider"}),
           Tagged(2, {.name = "ByProvider"}),
       }) {
    ops.emplace_back(spec);
  }
  for (uint32_t version = 1; version <= ORT_API_VERSION; ++version) {
    ops.emplace_back(Tagged(
        version,
        {.name = "Version" + std::to_string(version), .version = version}));
  }
  return ops;
}

}  // namespace
}  // namespace ortolan::test_ops

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(
    OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const auto ops = ortolan::test_ops::MakeOps();
  static const std::unique_ptr<Ort::Custom::OrtLiteCustomOp> lite(
      Ort::Custom::CreateLiteCustomOp("LiteScale", "CPUExecutionProvider",
                                      ortolan::test_ops::LiteScale));
  static const Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain all("test");
    for (const auto& op : ops) all.Add(&op);
    all.Add(lite.get());
    return all;
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
