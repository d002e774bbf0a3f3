#include "runtime/ops/arguments.h"

#include "runtime/tensor/convert.h"

namespace ortolan {

Shape IntsOf(const Operands& operands, int input) {
  if (!operands.has_input(input)) return {};
  const Tensor& tensor = operands.input(input);
  if (tensor.type() == DataType::kInt64) {
    return Shape(tensor.data<int64_t>(),
                 tensor.data<int64_t>() + tensor.size());
  }
  Shape values(tensor.size());
  ConvertElements(tensor.type(), tensor.data(), DataType::kInt64, values.data(),
                  tensor.size());
  return values;
}

absl::Status RequireOneElement(const Operands& operands, int input,
                               std::string_view name) {
  if (!operands.has_input(input) || operands.input(input).size() == 1)
    return absl::OkStatus();
  return Invalid(name, " must have one element, but has shape ",
                 ShapeString(operands.shape(input)));
}

void MoveIntsToInput(ParseContext& context, std::string_view attribute,
                     int input) {
  if (!context.Has(attribute)) return;
  context.SetInput(
      input,
      context.Constant(Tensor::Vector<int64_t>(context.Ints(attribute))));
}

Tensor NumberAs(ParseContext& context, double value, DataType type,
                ShapeView shape) {
  const Tensor number = Tensor::Scalar(value).Reshaped(shape);
  absl::StatusOr<Tensor> converted = ConvertTensor(number, type);
  if (converted.ok()) return *converted;
  context.Fail(converted.status());
  return number;
}

void MoveFloatToInput(ParseContext& context, std::string_view attribute,
                      int input) {
  if (!context.Has(attribute)) return;
  context.SetInput(input,
                   context.Constant(NumberAs(context, context.Float(attribute),
                                             context.element_type(0))));
}

}  // namespace ortolan
