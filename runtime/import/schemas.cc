#include "runtime/import/schemas.h"

#include <algorithm>
#include <map>
#include <vector>

#include "onnx/defs/attr_proto_util.h"
#include "onnx/defs/schema.h"
#include "runtime/base/status.h"
#include "runtime/import/spec_reader.h"

namespace ortolan {
namespace {

using onnx::OpSchema;

void AddParameters(const std::vector<OpSchema::FormalParameter>& formals,
                   std::map<std::string, int>& variables, Signature& signature,
                   std::vector<Signature::Parameter>& parameters) {
  for (const OpSchema::FormalParameter& formal : formals) {
    const auto [variable, added] =
        variables.emplace(formal.GetTypeStr(), signature.variables.size());
    if (added) {
      std::vector<ValueType>& allowed = signature.variables.emplace_back();
      for (const std::string* name : formal.GetTypes()) {
        if (const std::optional<ValueType> type = ValueType::Parse(*name))
          allowed.push_back(*type);
      }
      std::ranges::sort(allowed, {}, [](ValueType type) {
        return std::tuple(type.optional, type.sequence, type.key, type.element);
      });
    }
    const bool variadic = formal.GetOption() == OpSchema::Variadic;
    parameters.push_back({.name = formal.GetName(),
                          .variable = variable->second,
                          .optional = formal.GetOption() == OpSchema::Optional,
                          .variadic = variadic,
                          .homogeneous = !variadic || formal.GetIsHomogeneous(),
                          .least_count = formal.GetMinArity()});
  }
}

// With the attributes that function builders look at: numbers and strings.
onnx::NodeProto ToProto(const NodeSpec& node) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op_type);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, attribute] : node.attributes) {
    std::visit(
        [&]<typename T>(const T& value) {
          if constexpr (std::is_arithmetic_v<T> ||
                        std::is_same_v<T, std::string> ||
                        std::is_same_v<T, std::vector<int64_t>> ||
                        std::is_same_v<T, std::vector<float>> ||
                        std::is_same_v<T, std::vector<std::string>>) {
            *proto.add_attribute() = onnx::MakeAttribute(name, value);
          }
        },
        attribute);
  }
  return proto;
}

onnx::TypeProto ToProto(ValueType type) {
  onnx::TypeProto proto;
  if (!type.known()) return proto;
  onnx::TypeProto* inner =
      type.sequence ? proto.mutable_sequence_type()->mutable_elem_type()
                    : &proto;
  inner->mutable_tensor_type()->set_elem_type(static_cast<int>(type.element));
  return proto;
}

}  // namespace

std::optional<int> NewestOpset(std::string_view domain) {
  const auto& ranges =
      onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  if (found == ranges.end()) return std::nullopt;
  return found->second.second;
}

std::optional<Signature> StandardSignature(const std::string& domain,
                                           const std::string& op_type,
                                           int opset) {
  const OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(op_type, opset, domain);
  if (schema == nullptr) return std::nullopt;
  Signature signature{
      .since_version = schema->since_version(),
      .lists_attributes = true,
      .has_function_body =
          schema->HasFunction() || schema->HasContextDependentFunction()};
  std::map<std::string, int> variables;
  AddParameters(schema->inputs(), variables, signature, signature.inputs);
  AddParameters(schema->outputs(), variables, signature, signature.outputs);
  const LoadOptions options;
  TensorReader tensors("", options);
  for (const auto& [name, attribute] : schema->attributes()) {
    signature.attributes.insert(name);
    if (attribute.required) signature.required_attributes.push_back(name);
    if (attribute.default_value.type() == onnx::AttributeProto::UNDEFINED)
      continue;
    absl::StatusOr<Attribute> value =
        ReadAttribute(attribute.default_value, tensors);
    if (value.ok()) signature.defaults.emplace(name, *std::move(value));
  }
  return signature;
}

absl::StatusOr<FunctionSpec> StandardFunction(
    const NodeSpec& node, int opset, absl::Span<const ValueType> input_types) {
  const OpSchema& schema =
      *onnx::OpSchemaRegistry::Schema(node.op_type, opset, node.domain);
  // The body as first written is consistent with the opsets that it imports.
  onnx::FunctionProto body;
  if (schema.HasContextDependentFunction()) {
    const onnx::NodeProto proto = ToProto(node);
    std::vector<onnx::TypeProto> types;
    for (ValueType type : input_types) types.push_back(ToProto(type));
    const int version =
        schema.context_dependent_function_opset_versions().front();
    if (!schema.BuildContextDependentFunction(
            onnx::FunctionBodyBuildContextImpl(proto, types), body, version)) {
      return Invalid(
          "its attributes and input types do not fit its definition");
    }
  } else {
    body = *schema.GetFunction(schema.function_opset_versions().front());
  }
  const LoadOptions options;
  TensorReader tensors("", options);
  return ReadFunction(body, tensors);
}

}  // namespace ortolan
