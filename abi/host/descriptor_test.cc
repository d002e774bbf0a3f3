#include "abi/host/descriptor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "abi/host/testing/matchers.h"
#include "abi/host/testing/test_op.h"
#include "abi/objects/api_table.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ortolan::test_ops {
namespace {

TEST(DescriptorTest, ReadsTheSignature) {
  const TestOp op({.inputs = {{kFloat}, {kAny, kOptional}},
                   .outputs = {{kString, kVariadic}},
                   .first_opset = 2,
                   .last_opset = 5});
  const auto descriptor = ReadDescriptor(&op);
  ASSERT_TRUE(descriptor.ok()) << descriptor.status();
  EXPECT_EQ(descriptor->Signature(),
            "(float, any?) -> (string...), opsets 2 to 5");
  EXPECT_EQ(descriptor->original, &op);
}

TEST(DescriptorTest, AnEndOfMinusOneLeavesTheRangeOpen) {
  const TestOp op({.last_opset = -1});
  EXPECT_EQ(ReadDescriptor(&op)->last_opset, kOpenEndedOpset);
}

TEST(DescriptorTest, ReadsNoFieldBeyondItsVersion) {
  const size_t page = getpagesize();
  auto* memory =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(memory + page, page, PROT_NONE), 0);
  // The sizes of the struct in ONNX Runtime's releases.
  for (const auto& [version, size] : {std::pair{1u, 80},
                                      {7, 80},
                                      {8, 96},
                                      {12, 96},
                                      {13, 104},
                                      {14, 136},
                                      {15, 136},
                                      {16, 152},
                                      {17, 176},
                                      {18, 208},
                                      {capi::kApiVersion, 208}}) {
    const OrtCustomOp whole = {
        .version = version,
        .CreateKernel = [](const OrtCustomOp*, const OrtApi*,
                           const OrtKernelInfo*) -> void* { return nullptr; },
        .GetName = [](const OrtCustomOp*) { return "Op"; },
        .GetInputTypeCount = [](const OrtCustomOp*) { return size_t{0}; },
        .GetOutputTypeCount = [](const OrtCustomOp*) { return size_t{0}; },
        .KernelCompute = [](void*, OrtKernelContext*) {},
        .KernelDestroy = [](void*) {}};
    void* at_the_edge = std::memcpy(memory + page - size, &whole, size);
    EXPECT_TRUE(
        ReadDescriptor(static_cast<const OrtCustomOp*>(at_the_edge)).ok())
        << version;
    EXPECT_EQ(DescriptorSize(version), size);
  }
  munmap(memory, 2 * page);
}

TEST(DescriptorTest, RefusesWhatItCannotHost) {
  const std::pair<std::function<void(TestOp&)>, std::string> cases[] = {
      {[](TestOp& op) { op.version = 0; },
       "version 0, but 1 to 31 are supported"},
      {[](TestOp& op) { op.version = 32; },
       "operator \"Op\": the descriptor has version 32, but 1 to 31 are "
       "supported"},
      {[](TestOp& op) { op.GetName = nullptr; },
       "an unnamed operator: the callback GetName is null"},
      {[](TestOp& op) { op.spec.name = ""; }, "GetName gave no name"},
      {[](TestOp& op) {
         op.GetName = [](const OrtCustomOp*) -> const char* { return nullptr; };
       },
       "GetName gave no name"},
      {[](TestOp& op) { op.CreateKernelV2 = nullptr; },
       "operator \"Op\": the callback CreateKernel"},
      {[](TestOp& op) { op.version = 15; },
       "CreateKernel (or CreateKernelV2, from version 16) is null"},
      {[](TestOp& op) { op.KernelComputeV2 = nullptr; },
       "the callback KernelCompute"},
      {[](TestOp& op) { op.KernelDestroy = nullptr; },
       "the callback KernelDestroy"},
      {[](TestOp& op) { op.GetInputTypeCount = nullptr; },
       "the callback GetInputTypeCount"},
      {[](TestOp& op) { op.GetOutputType = nullptr; },
       "the callback GetOutputType is null"},
      {[](TestOp& op) { op.spec.inputs.resize(1025); },
       "1025 inputs, but at most 1024"},
      {[](TestOp& op) { op.spec.outputs = {{27}}; },
       "output 0 has element type 27, but 0 to 26"},
      {[](TestOp& op) { op.spec.inputs = {{kFloat, 3}}; },
       "input 0 has characteristic 3"},
      {[](TestOp& op) { op.spec.inputs = {{kFloat, kVariadic}, {}}; },
       "only the last input may be"},
      {[](TestOp& op) {
         op = TestOp({.inputs = {{kFloat, kVariadic}}, .version = 13});
       },
       "variadic at version 13"},
      {[](TestOp& op) {
         op = TestOp({.outputs = {{kFloat, kVariadic}}, .min_arity = -1});
       },
       "minimum arity of -1"},
      {[](TestOp& op) { op = TestOp({.first_opset = 3, .last_opset = 2}); },
       "opsets run from 3 to 2"},
      {[](TestOp& op) {
         op.GetInputTypeCount = [](const OrtCustomOp*) -> size_t {
           throw std::runtime_error("oops");
         };
       },
       "operator \"Op\": the plugin threw: oops"},
  };
  for (const auto& [spoil, message] : cases) {
    TestOp op;
    spoil(op);
    EXPECT_THAT(ReadDescriptor(&op), FailsWith(message));
  }
  EXPECT_FALSE(ReadDescriptor(nullptr).ok());
}

TEST(DescriptorTest, DuplicatesShareTypesOpsetsAndProvider) {
  const auto duplicates = [](const TestOpSpec& a, const TestOpSpec& b) {
    const TestOp first(a);
    const TestOp second(b);
    return AreDuplicates(*ReadDescriptor(&first), *ReadDescriptor(&second));
  };
  EXPECT_TRUE(duplicates({}, {}));
  EXPECT_TRUE(duplicates({.last_opset = 3}, {.first_opset = 3}));
  EXPECT_FALSE(duplicates({.last_opset = 2}, {.first_opset = 3}));
  EXPECT_FALSE(duplicates({}, {.first_opset = 2}));
  EXPECT_FALSE(duplicates({}, {.inputs = {{kInt64}}}));
  EXPECT_FALSE(duplicates({}, {.outputs = {{kInt64}}}));
  EXPECT_FALSE(duplicates({}, {.provider = "CUDAExecutionProvider"}));
}

}  // namespace
}  // namespace ortolan::test_ops
