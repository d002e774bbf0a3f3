#include "runtime/ops/cast.h"

#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

absl::StatusOr<OpPtr> CastTo(DataType type, ParseContext& context) {
  if (type == DataType::kComplex64 || type == DataType::kComplex128)
    return Invalid("cannot cast to ", type);
  if (type == context.element_type(0)) {
    context.BindOutput(0, context.input(0));
    return Expanded();
  }
  CastOp op;
  op.saturate = context.Bool("saturate", true);
  op.rounding = static_cast<CastOp::Rounding>(
      context.Choice("round_mode", {"up", "down", "nearest"}));
  context.SetOutputType(0, type);
  return MakeOp(op);
}

absl::StatusOr<OpPtr> ParseCast(ParseContext& context) {
  if (context.opset() >= 6) return CastTo(context.Type("to"), context);
  const std::string name = context.String("to");
  const std::optional<DataType> type =
      DataTypeFromName(absl::AsciiStrToLower(name));
  if (!type) return Invalid("\"", name, "\" is not an element type");
  return CastTo(*type, context);
}

absl::StatusOr<OpPtr> ParseCastLike(ParseContext& context) {
  const DataType type = context.element_type(1);
  context.SetInput(1, kNoValue);
  return CastTo(type, context);
}

absl::StatusOr<OpPtr> ParseBitCast(ParseContext& context) {
  const DataType from = context.element_type(0);
  const DataType to = context.Type("to", from);
  if (to == DataType::kString || ElementBits(to) != ElementBits(from)) {
    return Invalid("cannot read the bits of ", from, " as ", to,
                   ": their widths differ");
  }
  context.SetOutputType(0, to);
  return MakeOp(BitCastOp());
}

}  // namespace

absl::Status CastOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

absl::Status BitCastOp::Infer(InferContext& context) const {
  return context.SetOutput(0, context.shape(0));
}

void RegisterCastOps(OpRegistry& registry) {
  registry.Add("BitCast", ParseBitCast);
  registry.Add("Cast", ParseCast);
  registry.Add("CastLike", ParseCastLike);
}

}  // namespace ortolan
