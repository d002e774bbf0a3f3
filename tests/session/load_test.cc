// What a session says of a model that it cannot take.

#include <memory>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/onnx_pb.h"
#include "tests/session/text_model.h"

namespace ortolan {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string Refusal(std::string_view body, std::string_view functions = "") {
  return MessageOf(SessionOf(absl::StrCat(
      "g (float[N] x, int64[N] n) => (float[N] y) {", body, "}", functions)));
}

TEST(LoadTest, NamesTheNodeAndTheCause) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = Add(x, n)",
       R"(node "y" (Add): input 1 "B" is tensor(int64), but must be tensor(float) to match input 0)"},
      {"y = Add(x)", R"(input 1 "B" is missing)"},
      {"y = Relu(x, x)", "it has 2 inputs, but takes at most 1"},
      {"y, z = Relu(x)", "it has 2 outputs, but gives at most 1"},
      {"y = Sqrt(n)", "is tensor(int64), but must be one of tensor(float)"},
      {"y = Relu<alpha = 1.0>(x)", R"(has no attribute "alpha")"},
      {"y = Concat(x, x)", R"(attribute "axis" is missing)"},
      {"y = Concat<axis = \"0\">(x, x)",
       R"(attribute "axis" must be an integer)"},
      {"y = Cast<to = 99>(x)", "99, which is no element type"},
      {"y = Relu(nowhere)", R"(value "nowhere" is not defined)"},
      {"y = Relu(x) y = Neg(x)", R"(value "y" is defined twice)"},
      {"x = Neg(y) y = Cast<to = 1>(n)", R"(value "x" is defined twice)"},
      {"a = Neg(y) y = Neg(a)", "the graph has a cycle"},
      {"y = Neg(n)",
       R"(output "y" is declared as tensor(float), but is tensor(int64))"},
  };
  for (const auto& [body, message] : cases)
    EXPECT_THAT(Refusal(body), HasSubstr(message)) << body;
}

TEST(LoadTest, ListsEveryUnsupportedOperatorAtOnce) {
  EXPECT_THAT(Refusal("a = Wobble(x) b = acme.Twirl(a) y = Wobble(b)"),
              AllOf(HasSubstr(R"(Wobble (ai.onnx, opset 20), in node "a")"),
                    HasSubstr(R"(Twirl (acme, opset 1), in node "b")")));
}

TEST(LoadTest, GivesBothVersionsOfAnOpsetThatIsTooNew) {
  const absl::StatusOr<ModelSpec> model = LoadModelText(
      R"(<ir_version: 9, opset_import: ["" : 99]> g (float x) => (float y) { y = Neg(x) })");
  EXPECT_THAT(MessageOf(Session::FromSpec(*model, BuiltinBackends())),
              HasSubstr("opset 99 of ai.onnx, but the newest supported is 27"));
}

TEST(LoadTest, ListsTheKnownBackends) {
  EXPECT_EQ(
      MessageOf(SessionOf("g (float x) => (float x) {}", {.backend = "gpu"})),
      R"(unknown backend "gpu"; the known ones are onednn, reference)");
}

TEST(LoadTest, SaysWhichFileIsMissing) {
  const absl::StatusOr<Session> session =
      Session::FromFile("no/such.onnx", BuiltinBackends());
  EXPECT_TRUE(absl::IsNotFound(session.status()));
  EXPECT_THAT(MessageOf(session), HasSubstr("no/such.onnx"));
}

std::string Function(int index, std::string_view body) {
  return absl::StrCat(
      R"(<domain: "local", opset_import: ["" : 20, "local" : 1]> f)", index,
      " (a) => (b) {", body, "}");
}

TEST(LoadTest, RefusesRecursiveFunctions) {
  EXPECT_THAT(Refusal("y = local.f0(x)", Function(0, "b = local.f1(a)") +
                                             Function(1, "b = local.f0(a)")),
              HasSubstr(R"(function "f0" is recursive)"));
}

TEST(LoadTest, RefusesFunctionsThatExplodeOrNestTooDeep) {
  std::string doubling = Function(0, "b = Neg(a)");
  std::string chain = doubling;
  for (int i = 1; i <= 100; ++i) {
    absl::StrAppend(&doubling,
                    Function(i, absl::StrCat("t = local.f", i - 1,
                                             "(a) b = local.f", i - 1, "(t)")));
    absl::StrAppend(&chain,
                    Function(i, absl::StrCat("b = local.f", i - 1, "(a)")));
  }
  EXPECT_THAT(Refusal("y = local.f40(x)", doubling),
              HasSubstr("above the limit of 2000000 nodes"));
  EXPECT_THAT(Refusal("y = local.f100(x)", chain),
              HasSubstr("deeper than the limit of 64"));
  EXPECT_EQ(Refusal("y = local.f50(x)", chain), "");
}

TEST(LoadTest, CountsWhatInliningWouldCopy) {
  const auto doubled = [](std::string functions) {
    for (int i = 1; i <= 16; ++i)
      functions += Function(i, absl::StrCat("t = local.f", i - 1,
                                            "(a) b = local.f", i - 1, "(t)"));
    return Refusal("y = local.f16(x)", functions);
  };
  const std::string long_name(20'000, 'n');
  EXPECT_THAT(doubled(Function(
                  0, absl::StrCat(long_name, " = Neg(a) b = Identity(a)"))),
              HasSubstr("1073741824 bytes of names and attributes"));
  EXPECT_THAT(doubled(Function(0, absl::StrCat("b = local.f99<text = \"",
                                               long_name, "\">(a)")) +
                      Function(99, "b = Neg(a)")),
              HasSubstr("1073741824 bytes of names and attributes"));
}

TEST(LoadTest, CountsGraphsThatArePassedToFunctions) {
  std::string functions =
      Function(0, "b = Not(a)") +
      Function(99,
               "b = If<then_branch: graph = @g, else_branch: graph = @g>(a)");
  for (int i = 1; i <= 20; ++i)
    functions +=
        Function(i, absl::StrCat("b = local.f99<g = g () => (r) { r = local.f",
                                 i - 1, "(a) }>(a)"));
  EXPECT_THAT(Refusal("y = local.f20(x)", functions),
              HasSubstr("above the limit of 2000000 nodes"));
}

TEST(LoadTest, AddsUpSparseTensorsBeforeExpandingAny) {
  onnx::SparseTensorProto half;
  half.add_dims((1 << 27) + 1);
  half.mutable_values()->set_data_type(onnx::TensorProto::FLOAT);
  half.mutable_values()->add_dims(0);
  onnx::ModelProto model;
  *model.mutable_graph()->add_sparse_initializer() = half;
  onnx::AttributeProto& branch =
      *model.add_functions()->add_node()->add_attribute();
  *branch.mutable_g()->add_node()->add_attribute()->mutable_sparse_tensor() =
      half;
  EXPECT_THAT(MessageOf(Session::FromBytes(
                  model.SerializeAsString(), BuiltinBackends(),
                  {.memory = std::make_shared<MemoryBudget>(0)})),
              HasSubstr("sparse tensors expand beyond the limit"));
}

}  // namespace
}  // namespace ortolan
