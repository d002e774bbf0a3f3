// The slots that serve custom operators. tests/plugins compares in more detail
// what kernels see in the two runtimes.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "abi/host/testing/test_op.h"
#include "tests/c_api/library.h"

// From abi/host/testing/test_library.cc.
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                        const OrtApiBase* base);

// Gives those operators the table that records their calls.
extern "C" OrtStatus* RegisterRecordedOps(OrtSessionOptions* options,
                                          const OrtApiBase* base) {
  const OrtApiBase recording = {
      [](uint32_t) noexcept -> const OrtApi* { return &ortolan::capi::Api(); },
      base->GetVersionString};
  return RegisterCustomOps(options, &recording);
}

namespace ortolan::capi {
namespace {

using ::ortolan::test_ops::TestKernel;
using ::ortolan::test_ops::TestOp;
using ::testing::Contains;
using ::testing::ElementsAre;

constexpr char kExampleLibrary[] = "examples/custom_op/libleaky_relu.so";

class CustomOpTest : public ApiTest {
 protected:
  std::vector<Ort::Value> Run(std::string_view model) {
    Ort::Session session = Load(model);
    return RunAll(session, {"x"}, {MakeTensor<float>({4}, {4, -2, 1, 5})});
  }
};

TEST_F(CustomOpTest, LoadsALibrary) {
  EXPECT_ORT(ORT_FAIL, RegisterCustomOpsLibrary_V2(options_, "./absent.so"));
  EXPECT_ORT(ORT_FAIL, RegisterCustomOpsLibrary_V2(options_, "libm.so.6"));
  EXPECT_ORT(ORT_FAIL, EnableOrtCustomOps(options_));
  options_.RegisterCustomOpsLibrary(kExampleLibrary);
  EXPECT_THAT(Elements(Run("custom_example")[0]), ElementsAre(4, -1, 1, 5));
}

TEST_F(CustomOpTest, HandsOverTheLibrarysHandle) {
  void* handle = nullptr;
  EXPECT_ORT(ORT_OK,
             RegisterCustomOpsLibrary(options_, kExampleLibrary, &handle));
  EXPECT_THAT(Elements(Run("custom_example")[0]), ElementsAre(4, -1, 1, 5));
  options_ = Ort::SessionOptions();
  EXPECT_NE(dlsym(handle, "RegisterCustomOps"), nullptr);
  EXPECT_EQ(dlclose(handle), 0);
}

TEST_F(CustomOpTest, RegistersThroughAFunctionOfTheProgram) {
  EXPECT_ORT(ORT_FAIL, RegisterCustomOpsUsingFunction(options_, "Absent"));
  options_.RegisterCustomOpsUsingFunction("RegisterRecordedOps");
  options_.AddConfigEntry("test.key", "value");
  const std::vector<Ort::Value> outputs = Run("custom_services");
  EXPECT_THAT(Strings(outputs[0]), Contains("value"));
  EXPECT_THAT(Elements<int64_t>(outputs[1]), ElementsAre(1, 1));
  EXPECT_THAT(Elements(outputs[2]), ElementsAre(1, 3));
}

void ProbeNode(const OrtKernelInfo* info) {
  OrtLoggingLevel level{};
  const OrtLogger* logger = nullptr;
  EXPECT_ORT(ORT_OK, KernelInfo_GetLogger(info, &logger));
  EXPECT_ORT(ORT_OK, Logger_GetLoggingSeverityLevel(logger, &level));
  EXPECT_EQ(level, ORT_LOGGING_LEVEL_FATAL);

  OrtOp* op = nullptr;
  EXPECT_NE(Code(Api().CreateOp(info, "Absent", "", 1, nullptr, nullptr, 0,
                                nullptr, 0, 1, 1, &op)),
            ORT_OK);

  if (ApiVersion() < 25) return;
  CountingAllocator allocator;
  char** strings = nullptr;
  size_t count = 0;
  EXPECT_ORT(ORT_OK, KernelInfoGetAttributeArray_string(
                         info, "strings", &allocator, &strings, &count));
  EXPECT_THAT(std::vector<std::string>(strings, strings + count),
              ElementsAre("a", "bc"));
  for (size_t i = 0; i < count; ++i) allocator.Free(&allocator, strings[i]);
  allocator.Free(&allocator, strings);
  EXPECT_EQ(allocator.live, 0);
}

OrtStatus* ProbeAttributes(OrtShapeInferContext* context) {
  const OrtOpAttr* found = nullptr;
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             ShapeInferContext_GetAttribute(context, "absent", &found));
  EXPECT_ORT(ORT_OK, ShapeInferContext_GetAttribute(context, "t", &found));
  const Ort::ConstOpAttr attribute(found);
  EXPECT_EQ(attribute.GetName(), "t");
  EXPECT_EQ(attribute.GetType(), ORT_OP_ATTR_TENSOR);
  Ort::Value tensor;
  EXPECT_TRUE(attribute.GetTensorAttributeAsOrtValue(tensor).IsOK());
  EXPECT_THAT(Elements(tensor), ElementsAre(5, 6));
  return nullptr;
}

OrtStatus* ProbeRun(OrtKernelContext* raw) {
  const Ort::KernelContext context(raw);
  EXPECT_EQ(context.GetOutputCount(), 1);
  EXPECT_EQ(context.GetGPUComputeStream(), nullptr);
  void* resource = nullptr;
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             KernelContext_GetResource(raw, 1, 0, &resource));
  if (ApiVersion() >= 30) {
    OrtSyncStream* stream = nullptr;
    OrtValue* output = nullptr;
    EXPECT_ORT(ORT_OK, KernelContext_GetSyncStream(raw, &stream));
    EXPECT_ORT(ORT_OK, KernelContext_GetPreallocatedOutput(raw, 0, &output));
    EXPECT_TRUE(stream == nullptr && output == nullptr);
  }
  *context.GetOutput(0, {1}).GetTensorMutableData<float>() = 7;
  return nullptr;
}

TEST_F(CustomOpTest, TakesADomainOfTheProgram) {
  const TestOp op({.name = "Probe",
                   .create = [](const OrtKernelInfo* info) -> TestKernel {
                     ProbeNode(info);
                     return ProbeRun;
                   },
                   .infer = ProbeAttributes});
  Ort::CustomOpDomain domain("test");
  domain.Add(&op);
  options_.Add(domain);
  EXPECT_THAT(Elements(Run("custom_probe")[0]), ElementsAre(7));
}

TEST(OpAttrTest, ReadsBackWhatItWasMadeOf) {
  const Ort::OpAttr text("text", "abc", 3, ORT_OP_ATTR_STRING);
  std::string buffer(4, '?');
  size_t size = 0;
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             ReadOpAttr(text, ORT_OP_ATTR_STRING, nullptr, 0, &size));
  EXPECT_EQ(size, 3);
  EXPECT_ORT(ORT_OK,
             ReadOpAttr(text, ORT_OP_ATTR_STRING, buffer.data(), 4, &size));
  EXPECT_EQ(buffer, "abc?");
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             ReadOpAttr(text, ORT_OP_ATTR_INT, buffer.data(), 4, &size));

  const char* words[] = {"a", "", "bc"};
  const float numbers[] = {0.5, 2};
  std::vector<std::string> strings;
  std::vector<float> floats;
  EXPECT_TRUE(Ort::OpAttr("words", words, 3, ORT_OP_ATTR_STRINGS)
                  .GetValueArray(strings)
                  .IsOK());
  EXPECT_TRUE(Ort::OpAttr("numbers", numbers, 2, ORT_OP_ATTR_FLOATS)
                  .GetValueArray(floats)
                  .IsOK());
  EXPECT_THAT(strings, ElementsAre("a", "", "bc"));
  EXPECT_THAT(floats, ElementsAre(0.5, 2));
}

}  // namespace
}  // namespace ortolan::capi
