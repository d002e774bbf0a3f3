#include "runtime/ops/recurrent.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ir/parse_context.h"
#include "runtime/ops/operand_checks.h"

namespace ortolan {
namespace {

struct NamedFunction {
  std::string_view name;
  // How many of alpha and beta it takes.
  int parameters;
  GateFunction defaults;
};

constexpr NamedFunction kFunctions[] = {
    {"Sigmoid", 0, {GateFunction::kSigmoid}},
    {"Tanh", 0, {GateFunction::kTanh}},
    {"Relu", 0, {GateFunction::kRelu}},
    {"Affine", 2, {GateFunction::kAffine, 1, 0}},
    {"LeakyRelu", 1, {GateFunction::kLeakyRelu, 0.01f}},
    {"ThresholdedRelu", 1, {GateFunction::kThresholdedRelu, 1}},
    {"ScaledTanh", 2, {GateFunction::kScaledTanh, 1, 1}},
    {"HardSigmoid", 2, {GateFunction::kHardSigmoid, 0.2f, 0.5f}},
    {"Elu", 1, {GateFunction::kElu, 1}},
    {"Softsign", 0, {GateFunction::kSoftsign}},
    {"Softplus", 0, {GateFunction::kSoftplus}},
};

std::vector<GateFunction> DefaultFunctions(const RecurrentOp& op) {
  std::vector<GateFunction> functions;
  for (int64_t direction = 0; direction < op.directions(); ++direction) {
    if (op.kind != CellKind::kSimple)
      functions.push_back({GateFunction::kSigmoid});
    functions.insert(functions.end(), op.kind == CellKind::kLstm ? 2 : 1,
                     {GateFunction::kTanh});
  }
  return functions;
}

absl::Status ParseFunctions(ParseContext& context, RecurrentOp& op) {
  op.functions = DefaultFunctions(op);
  std::vector<std::string> names = context.Strings("activations");
  if (names.empty()) return absl::OkStatus();
  // RNN's default lists two whatever the direction.
  if (op.kind == CellKind::kSimple && names.size() == 2)
    names.resize(op.directions());
  if (names.size() != op.functions.size())
    return Invalid("activations has ", names.size(), " names, but must have ",
                   op.functions.size());
  const std::vector<float> alphas = context.Floats("activation_alpha");
  const std::vector<float> betas = context.Floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (size_t i = 0; i < names.size(); ++i) {
    const auto* found =
        std::ranges::find_if(kFunctions, [&](const NamedFunction& known) {
          return absl::EqualsIgnoreCase(known.name, names[i]);
        });
    if (found == std::end(kFunctions))
      return Invalid("there is no activation \"", names[i], "\"");
    op.functions[i] = found->defaults;
    if (found->parameters >= 1 && alpha != alphas.end())
      op.functions[i].alpha = *alpha++;
    if (found->parameters == 2 && beta != betas.end())
      op.functions[i].beta = *beta++;
  }
  return absl::OkStatus();
}

ParseFunction RecurrentParser(CellKind kind) {
  return [kind](ParseContext& context) -> absl::StatusOr<OpPtr> {
    ABSL_ASSIGN_OR_RETURN(const RecurrentOp op,
                          ParseRecurrentAttributes(context, kind));
    return MakeOp(op);
  };
}

}  // namespace

absl::StatusOr<RecurrentOp> ParseRecurrentAttributes(ParseContext& context,
                                                     CellKind kind) {
  RecurrentOp op;
  op.kind = kind;
  op.hidden_size = context.Int("hidden_size", 0);
  // The first GRU schema misspells its default.
  if (context.node().attributes.contains("direction")) {
    const int direction =
        context.Choice("direction", {"forward", "reverse", "bidirectional"});
    op.reverse = direction == 1;
    op.bidirectional = direction == 2;
  }
  op.batch_first = context.Bool("layout");
  op.linear_before_reset = context.Bool("linear_before_reset");
  op.input_forget = context.Bool("input_forget");
  op.clip = context.Float("clip", op.clip);
  if (!(op.clip > 0))
    return Invalid("clip is ", op.clip, ", but must be positive");
  ABSL_RETURN_IF_ERROR(ParseFunctions(context, op));
  return op;
}

bool RecurrentOp::HasDefaultFunctions() const {
  return std::ranges::equal(functions, DefaultFunctions(*this), {},
                            &GateFunction::kind, &GateFunction::kind);
}

RecurrentGeometry RecurrentOp::Geometry(const Operands& operands) const {
  const Shape& x = operands.shape(kX);
  return {x[batch_first],
          x[!batch_first],
          x[2],
          hidden_size != 0 ? hidden_size : operands.shape(kRecurrence)[2],
          directions(),
          batch_first};
}

absl::Status RecurrentOp::CheckLengths(const Operands& operands,
                                       int64_t steps) {
  if (!operands.has_input(kLengths)) return absl::OkStatus();
  for (int32_t length : operands.input(kLengths).span<int32_t>()) {
    if (length < 0 || length > steps)
      return Invalid("sequence_lens holds ", length, ", but the sequence has ",
                     steps, " steps");
  }
  return absl::OkStatus();
}

absl::Status RecurrentOp::Infer(InferContext& context) const {
  ABSL_RETURN_IF_ERROR(ExpectRank(context, kX, "X", 3));
  ABSL_RETURN_IF_ERROR(ExpectRank(context, kRecurrence, "R", 3));
  const RecurrentGeometry g = Geometry(context);
  const int64_t rows = SaturatingMul(gates(), g.hidden);
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kRecurrence, "R", {g.directions, rows, g.hidden}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kWeights, "W", {g.directions, rows, g.input_size}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kBias, "B", {g.directions, 2 * rows}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kLengths, "sequence_lens", {g.batch}));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kPeepholes, "P", {g.directions, 3 * g.hidden}));
  Shape state = batch_first ? Shape{g.batch, g.directions, g.hidden}
                            : Shape{g.directions, g.batch, g.hidden};
  ABSL_RETURN_IF_ERROR(CheckShape(state));
  ABSL_RETURN_IF_ERROR(
      ExpectShape(context, kInitialHidden, "initial_h", state));
  ABSL_RETURN_IF_ERROR(ExpectShape(context, kInitialCell, "initial_c", state));
  ABSL_RETURN_IF_ERROR(context.SetOutput(kFinalHidden, state));
  ABSL_RETURN_IF_ERROR(context.SetOutput(kFinalCell, state));
  state.insert(state.begin() + batch_first, g.steps);
  ABSL_RETURN_IF_ERROR(CheckShape(state));
  return context.SetOutput(kY, state);
}

void RegisterRecurrentOps(OpRegistry& registry) {
  registry.Add("RNN", RecurrentParser(CellKind::kSimple));
  registry.Add("GRU", RecurrentParser(CellKind::kGru));
  registry.Add("LSTM", RecurrentParser(CellKind::kLstm));
}

}  // namespace ortolan
