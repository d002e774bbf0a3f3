#include "examples/skeleton_backend/skeleton_backend.h"

#include "backends/builtin_backends.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/session/session.h"

namespace ortolan {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

TEST(SkeletonBackendTest, RunsItsOwnKernelAndFallsBackForTheRest) {
  BackendRegistry backends = BuiltinBackends();
  skeleton::Register(backends);
  const absl::StatusOr<Session> session =
      Session::FromSpec(*LoadModelText(R"(
      <ir_version: 9, opset_import: ["" : 20]>
      g (float[N] x) => (float[N] y) {
        square = Mul(x, x)
        y = Neg(square)
      })"),
                        backends, {.backend = "skeleton"});
  ASSERT_TRUE(session.ok()) << session.status();

  EXPECT_THAT(session->placements(),
              ElementsAre(FieldsAre("square", "Square", "skeleton", ""),
                          FieldsAre("y", "Neg", "reference",
                                    "skeleton: no kernel for this operator")));
  EXPECT_THAT(session->Run({{"x", Tensor::Vector<float>({2, -3})}})
                  .value()[0]
                  .tensor()
                  .span<float>(),
              ElementsAre(-4, -9));
}

}  // namespace
}  // namespace ortolan
