// Checks what the build assumes about the prebuilt libraries.

#include <cstdint>
#include <fstream>

#include "gtest/gtest.h"
#include "oneapi/dnnl/dnnl.h"
#include "onnx/onnx_pb.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/build_defs/toolchain_test.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::HWY_NAMESPACE {
int64_t CompiledTarget() { return HWY_TARGET; }
}  // namespace ortolan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan {
namespace {

HWY_EXPORT(CompiledTarget);

TEST(ToolchainTest, HighwayDispatchesToTheBestOfThreeTargets) {
  EXPECT_EQ(HWY_TARGETS, HWY_AVX3 | HWY_AVX2 | HWY_SSE2);
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  EXPECT_EQ(HWY_DYNAMIC_DISPATCH(CompiledTarget)(), usable & -usable);
}

TEST(ToolchainTest, OneDnnRunsOnTheCallersThreadPool) {
  EXPECT_EQ(dnnl_version()->cpu_runtime, DNNL_RUNTIME_THREADPOOL);
}

TEST(ToolchainTest, OnnxReadsItsTestData) {
  std::ifstream file(ONNX_TEST_DATA_DIR "/node/test_relu/model.onnx");
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromIstream(&file));
  EXPECT_EQ(model.graph().node(0).op_type(), "Relu");
}

}  // namespace
}  // namespace ortolan
#endif  // HWY_ONCE
