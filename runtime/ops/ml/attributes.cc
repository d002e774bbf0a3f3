#include "runtime/ops/ml/attributes.h"

#include <string>
#include <variant>

#include "absl/strings/str_join.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

Tensor AsVector(const Attribute* attribute) {
  if (const auto* list = std::get_if<std::vector<int64_t>>(attribute))
    return Tensor::Vector<int64_t>(*list);
  if (const auto* list = std::get_if<std::vector<float>>(attribute))
    return Tensor::Vector<float>(*list);
  if (const auto* list = std::get_if<std::vector<std::string>>(attribute))
    return Tensor::Vector<std::string>(*list);
  if (const auto* tensor = std::get_if<Tensor>(attribute))
    return tensor->Reshaped({tensor->size()});
  return {};
}

}  // namespace

Tensor OneListOf(ParseContext& context,
                 absl::Span<const std::string_view> names) {
  Tensor result;
  int found = 0;
  for (std::string_view name : names) {
    const Tensor list = AsVector(context.Find(name));
    if (list.size() == 0) continue;
    result = list;
    ++found;
  }
  if (found == 1) return result;
  context.Fail(Invalid("exactly one of the attributes ",
                       absl::StrJoin(names, ", "), " must hold values, but ",
                       found, " do"));
  return Tensor::Vector<int64_t>({0});
}

std::vector<double> RealList(ParseContext& context, std::string_view name) {
  Tensor list = AsVector(context.Find(absl::StrCat(name, "_as_tensor")));
  if (list.size() == 0) list = AsVector(context.Find(name));
  if (list.size() == 0) return {};
  if (IsFloating(list.type()) || IsInteger(list.type()))
    return ReadAs<double>(list);
  context.Fail(
      Invalid("attribute ", name, " must hold numbers, not ", list.type()));
  return {};
}

void CastInputToFloat(ParseContext& context) {
  if (context.element_type(0) == DataType::kFloat) return;
  context.SetInput(
      0, context.Emit("Cast", {context.input(0)},
                      {{"to", static_cast<int64_t>(DataType::kFloat)}}));
}

}  // namespace ortolan
