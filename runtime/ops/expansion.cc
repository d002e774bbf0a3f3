#include "runtime/ops/expansion.h"

#include <utility>

#include "runtime/tensor/convert.h"

namespace ortolan {

ValueId Expansion::Emit(std::string_view op_type, std::vector<ValueId> inputs,
                        Attributes attributes) {
  return context_.Emit(op_type, std::move(inputs), std::move(attributes));
}

ValueId Expansion::Internal(std::string_view op_type,
                            std::vector<ValueId> inputs,
                            Attributes attributes) {
  return Emit(absl::StrCat(kInternalDomain, ":", op_type), std::move(inputs),
              std::move(attributes));
}

std::vector<ValueId> Expansion::InternalMany(std::string_view op_type,
                                             std::vector<ValueId> inputs,
                                             int num_outputs,
                                             Attributes attributes) {
  return context_.EmitMany(absl::StrCat(kInternalDomain, ":", op_type),
                           std::move(inputs), num_outputs,
                           std::move(attributes));
}

OpPtr Expansion::Finish(ValueId result) {
  context_.BindOutput(0, result);
  return Expanded();
}

ValueId Expansion::Ints(const List& values) {
  return context_.Constant(Tensor::Vector<int64_t>(values));
}

ValueId Expansion::Int(int64_t value) {
  return context_.Constant(Tensor::Scalar(value));
}

ValueId Expansion::Scalar(double value, ValueId like) {
  // `like` has no type only after a failure, which the context reports.
  if (TypeOf(like) == DataType::kUndefined) return kNoValue;
  absl::StatusOr<Tensor> scalar =
      ConvertTensor(Tensor::Scalar(value), TypeOf(like));
  if (scalar.ok()) return context_.Constant(*std::move(scalar));
  context_.Fail(scalar.status());
  return kNoValue;
}

ValueId Expansion::Cast(ValueId x, DataType type) {
  if (x == kNoValue || TypeOf(x) == type) return x;
  return Emit("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

ValueId Expansion::Add(ValueId a, ValueId b) {
  if (a == kNoValue) return b;
  return b == kNoValue ? a : Emit("Add", {a, b});
}

ValueId Expansion::Scale(ValueId x, double factor) {
  return factor == 1 ? x : Emit("Mul", {x, Scalar(factor, x)});
}

ValueId Expansion::Reshape(ValueId x, const List& shape) {
  return Emit("Reshape", {x, Ints(shape)});
}

ValueId Expansion::Transpose(ValueId x, const List& permutation) {
  return Emit("Transpose", {x}, {{"perm", permutation}});
}

ValueId Expansion::Unsqueeze(ValueId x, const List& axes) {
  return Emit("Unsqueeze", {x, Ints(axes)});
}

ValueId Expansion::Concat(std::vector<ValueId> parts, int64_t axis) {
  return Emit("Concat", std::move(parts), {{"axis", axis}});
}

ValueId Expansion::Dim(ValueId x, int64_t axis) {
  return Emit("Gather", {Emit("Shape", {x}), Ints({axis})});
}

ValueId Expansion::Iota(ValueId count) {
  return Emit("Range", {Int(0), Reshape(count, {}), Int(1)});
}

}  // namespace ortolan
