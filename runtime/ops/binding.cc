#include "runtime/ops/binding.h"

#include <string>

#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

Tensor ConstantValue(ParseContext& context, const std::string& name) {
  if (name == "value_int") return Tensor::Scalar(context.Int(name));
  if (name == "value_float") return Tensor::Scalar(context.Float(name));
  if (name == "value_string") return Tensor::Scalar(context.String(name));
  if (name == "value_ints") return Tensor::Vector<int64_t>(context.Ints(name));
  if (name == "value_floats")
    return Tensor::Vector<float>(context.Floats(name));
  if (name == "value_strings")
    return Tensor::Vector<std::string>(context.Strings(name));
  return context.TensorValue(name);
}

absl::StatusOr<OpPtr> ParseConstant(ParseContext& context) {
  const Attributes& attributes = context.node().attributes;
  if (attributes.size() != 1)
    return Invalid("it must have one attribute, but has ", attributes.size());
  context.BindOutput(
      0, context.Constant(ConstantValue(context, attributes.begin()->first)));
  return Expanded();
}

absl::StatusOr<OpPtr> ParseIdentity(ParseContext& context) {
  context.BindOutput(0, context.input(0));
  return Expanded();
}

}  // namespace

void RegisterBindingOps(OpRegistry& registry) {
  registry.Add("Constant", ParseConstant);
  registry.Add("Identity", ParseIdentity);
}

}  // namespace ortolan
