#include "runtime/ir/parse_context.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"

namespace ortolan {
namespace {

template <typename T>
T Read(ParseContext& context, std::string_view name, std::string_view kind,
       std::optional<T> fallback) {
  const Attribute* attribute = context.Find(name);
  if (attribute == nullptr) {
    if (!fallback) context.Fail(Invalid("attribute \"", name, "\" is missing"));
    return std::move(fallback).value_or(T());
  }
  if (const T* value = std::get_if<T>(attribute)) return *value;
  context.Fail(Invalid("attribute \"", name, "\" must be ", kind));
  return T();
}

template <typename T>
std::vector<T> ReadList(ParseContext& context, std::string_view name,
                        std::string_view kind) {
  return Read<std::vector<T>>(context, name, kind, std::vector<T>());
}

}  // namespace

int64_t ParseContext::Int(std::string_view name) {
  return Read<int64_t>(*this, name, "an integer", std::nullopt);
}
int64_t ParseContext::Int(std::string_view name, int64_t fallback) {
  return Has(name) ? Int(name) : fallback;
}
bool ParseContext::Bool(std::string_view name, bool fallback) {
  return Int(name, fallback) != 0;
}
float ParseContext::Float(std::string_view name) {
  return Read<float>(*this, name, "a float", std::nullopt);
}
float ParseContext::Float(std::string_view name, float fallback) {
  return Has(name) ? Float(name) : fallback;
}
std::string ParseContext::String(std::string_view name) {
  return Read<std::string>(*this, name, "a string", std::nullopt);
}
std::string ParseContext::String(std::string_view name,
                                 std::string_view fallback) {
  return Has(name) ? String(name) : std::string(fallback);
}

int ParseContext::Choice(std::string_view name,
                         absl::Span<const std::string_view> choices) {
  const std::string text = String(name, choices[0]);
  const auto* found = absl::c_find(choices, text);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  Fail(Invalid("attribute \"", name, "\" is \"", text,
               "\", but must be one of ", absl::StrJoin(choices, ", ")));
  return 0;
}

DataType ParseContext::Type(std::string_view name) {
  const int64_t number = Int(name);
  const std::optional<DataType> type = DataTypeFromNumber(number);
  if (!type)
    Fail(Invalid("attribute \"", name, "\" is ", number,
                 ", which is no element type"));
  return type.value_or(DataType::kUndefined);
}

DataType ParseContext::Type(std::string_view name, DataType fallback) {
  return Int(name, 0) != 0 ? Type(name) : fallback;
}

Tensor ParseContext::TensorValue(std::string_view name) {
  return Read<Tensor>(*this, name, "a tensor", std::nullopt);
}
std::vector<int64_t> ParseContext::Ints(std::string_view name) {
  return ReadList<int64_t>(*this, name, "a list of integers");
}
std::vector<float> ParseContext::Floats(std::string_view name) {
  return ReadList<float>(*this, name, "a list of floats");
}
std::vector<std::string> ParseContext::Strings(std::string_view name) {
  return ReadList<std::string>(*this, name, "a list of strings");
}

ValueId ParseContext::Emit(std::string_view op_type,
                           std::vector<ValueId> inputs, Attributes attributes) {
  return EmitMany(op_type, std::move(inputs), 1, std::move(attributes))[0];
}

}  // namespace ortolan
