#include "runtime/import/node_parser.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "runtime/base/status.h"
#include "runtime/import/schemas.h"
#include "runtime/ir/parse_context.h"

namespace ortolan {
namespace {

template <typename T>
std::string_view BytesOf(const T* values, size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

// Empty for attributes that are not worth comparing.
std::optional<std::string_view> BytesOf(const Attribute& attribute) {
  if (const auto* value = std::get_if<int64_t>(&attribute))
    return BytesOf(value, 1);
  if (const auto* value = std::get_if<float>(&attribute))
    return BytesOf(value, 1);
  if (const auto* value = std::get_if<std::string>(&attribute)) return *value;
  if (const auto* value = std::get_if<std::vector<int64_t>>(&attribute))
    return BytesOf(value->data(), value->size());
  // The one such attribute, ConstantOfShape's, has its type in the output's.
  if (const auto* value = std::get_if<Tensor>(&attribute);
      value != nullptr && value->size() == 1 &&
      value->type() != DataType::kString) {
    return BytesOf(value->data(), value->byte_size());
  }
  return std::nullopt;
}

std::string Fingerprint(const NodeSpec& node, int version) {
  constexpr size_t kLongest = 512;
  std::string fingerprint =
      absl::StrCat(node.domain, ":", node.op_type, ":", version);
  for (const auto& [name, attribute] : node.attributes) {
    const std::optional<std::string_view> bytes = BytesOf(attribute);
    if (!bytes || fingerprint.size() + bytes->size() > kLongest) return "";
    absl::StrAppend(&fingerprint, ";", name.size(), ":", name,
                    attribute.index(), ":", bytes->size(), ":", *bytes);
  }
  return fingerprint;
}

class NodeParser final : public ParseContext {
 public:
  NodeParser(const NodeSpec& node, const ResolvedOperator& resolved,
             std::vector<ValueId> inputs, std::vector<ValueType> output_types,
             ScopeBuilder& builder, Scope& scope)
      : node_(node),
        resolved_(resolved),
        builder_(builder),
        scope_(scope),
        inputs_(std::move(inputs)),
        output_types_(std::move(output_types)),
        outputs_(output_types_.size(), kNoValue),
        captures_(scope.graph) {}

  absl::StatusOr<std::vector<ValueId>> Parse() && {
    absl::StatusOr<OpPtr> op =
        CatchExceptions([this] { return resolved_.definition->parse(*this); });
    ABSL_RETURN_IF_ERROR(error_);
    ABSL_RETURN_IF_ERROR(op.status());
    if (*op != nullptr) ABSL_RETURN_IF_ERROR(AddNode(*std::move(op)));
    return std::move(outputs_);
  }

  const NodeSpec& node() const override { return node_; }
  int opset() const override { return resolved_.opset; }
  void Fail(absl::Status error) override { error_.Update(error); }

  const ValueSpec* Declared(std::string_view name) const override {
    for (const Scope* scope = &scope_; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->declarations.find(name);
          found != scope->declarations.end())
        return found->second;
    }
    return nullptr;
  }

  const Attribute* Find(std::string_view name) const override {
    if (const auto found = node_.attributes.find(name);
        found != node_.attributes.end())
      return &found->second;
    if (!resolved_.signature) return nullptr;
    const auto found = resolved_.signature->defaults.find(name);
    return found != resolved_.signature->defaults.end() ? &found->second
                                                        : nullptr;
  }

  int num_inputs() const override { return static_cast<int>(inputs_.size()); }
  ValueId input(int i) const override {
    return i >= 0 && i < num_inputs() ? inputs_[i] : kNoValue;
  }
  ValueType TypeOf(ValueId value) const override {
    return value == kNoValue ? ValueType() : scope_.graph.value(value).type;
  }
  const Tensor* constant_input(int i) const override {
    return scope_.graph.constant(input(i));
  }
  void SetInput(int i, ValueId value) override {
    if (i >= num_inputs()) inputs_.resize(i + 1, kNoValue);
    inputs_[i] = value;
  }

  ValueType output_type(int i) const override {
    return i < num_outputs() ? output_types_[i] : ValueType();
  }
  void SetOutputType(int i, ValueType type) override {
    if (has_output(i)) output_types_[i] = type;
  }

  absl::StatusOr<std::vector<ValueType>> AddSubgraph(
      std::string_view attribute,
      absl::Span<const ValueType> input_types) override {
    const auto* spec =
        std::get_if<std::shared_ptr<const GraphSpec>>(Find(attribute));
    if (spec == nullptr)
      return Invalid("attribute \"", attribute, "\" must be a graph");
    absl::StatusOr<std::vector<ValueType>> types =
        BuildSubgraph(**spec, input_types);
    if (types.ok()) return types;
    return WithContext(attribute, types.status());
  }

  ValueId Constant(Tensor tensor) override {
    return error_.ok() ? scope_.graph.AddConstant(std::move(tensor)) : kNoValue;
  }

  std::vector<ValueId> EmitMany(std::string_view op_type,
                                std::vector<ValueId> inputs, int num_outputs,
                                Attributes attributes) override {
    const size_t colon = op_type.find(':');
    NodeSpec part{
        .name = node_.name,
        .domain = std::string(
            op_type.substr(0, colon == std::string_view::npos ? 0 : colon)),
        .op_type = std::string(op_type.substr(colon + 1)),
        .outputs = std::vector<std::string>(num_outputs, node_.name + "/part"),
        .attributes = std::move(attributes)};
    const Opsets newest = {{part.domain, NewestOpset(part.domain).value_or(1)}};
    if (error_.ok()) {
      absl::StatusOr<std::vector<ValueId>> outputs = builder_.BuildNode(
          std::move(part), std::move(inputs), newest, scope_);
      if (outputs.ok()) return *std::move(outputs);
      Fail(WithContext(absl::StrCat("as ", op_type), outputs.status()));
    }
    return std::vector<ValueId>(num_outputs, kNoValue);
  }

  void BindOutput(int i, ValueId value) override {
    if (has_output(i)) outputs_[i] = value;
  }

 private:
  absl::StatusOr<std::vector<ValueType>> BuildSubgraph(
      const GraphSpec& spec, absl::Span<const ValueType> input_types) {
    auto graph = std::make_shared<Graph>();
    Scope inner{.graph = *graph,
                .opsets = scope_.opsets,
                .arguments = scope_.arguments,
                .prefix = scope_.prefix,
                .depth = scope_.depth + 1,
                .outer = &scope_,
                .captures = &captures_};
    // Old files list a subgraph's initializers after its true inputs.
    if (spec.inputs.size() < input_types.size() ||
        spec.inputs.size() > input_types.size() + spec.initializers.size()) {
      return Invalid("the graph has ", spec.inputs.size(),
                     " inputs, but is given ", input_types.size());
    }
    for (size_t i = 0; i < input_types.size(); ++i) {
      const ValueSpec& input = spec.inputs[i];
      if (input.type.known() && !Compatible(input.type, input_types[i])) {
        return Invalid("input \"", input.name, "\" is declared as ", input.type,
                       ", but is given ", input_types[i]);
      }
      ABSL_RETURN_IF_ERROR(inner.Define(
          input.name,
          graph->AddInput(input.type.known() ? input.type : input_types[i],
                          input.name)));
    }
    captures_.AddSubgraph(graph);
    ABSL_ASSIGN_OR_RETURN(const std::vector<ValueId> outputs,
                          builder_.BuildBody(spec, inner));
    ABSL_RETURN_IF_ERROR(AddOutputs(spec, outputs, *graph));
    std::vector<ValueType> types;
    for (ValueId output : outputs) types.push_back(graph->value(output).type);
    return types;
  }

  absl::Status AddNode(OpPtr op) {
    for (int i = 0; i < num_outputs(); ++i) {
      if (!has_output(i)) continue;
      const std::string& name = node_.outputs[i];
      ValueType type = output_types_[i];
      if (!type.known() && Declared(name) != nullptr)
        type = Declared(name)->type;
      if (!type.known())
        return Invalid(
            "the type of output ", i, " \"", name,
            "\" cannot be inferred, and the model does not declare it");
      if (resolved_.signature)
        ABSL_RETURN_IF_ERROR(resolved_.signature->CheckOutput(i, type));
      outputs_[i] = scope_.graph.AddValue(type, scope_.prefix + name);
    }
    inputs_.insert(inputs_.end(), captures_.values().begin(),
                   captures_.values().end());
    scope_.graph.AddNode(
        {.name = node_.name,
         .op_type = node_.op_type,
         .op = std::move(op),
         .inputs = std::move(inputs_),
         .outputs = outputs_,
         .subgraphs = captures_.subgraphs(),
         .num_captures = static_cast<int>(captures_.values().size()),
         .fingerprint = Fingerprint(node_, resolved_.opset)});
    return absl::OkStatus();
  }

  const NodeSpec& node_;
  const ResolvedOperator& resolved_;
  ScopeBuilder& builder_;
  Scope& scope_;
  std::vector<ValueId> inputs_;
  std::vector<ValueType> output_types_;
  std::vector<ValueId> outputs_;
  Captures captures_;
  absl::Status error_;
};

}  // namespace

absl::StatusOr<std::vector<ValueId>> ParseNode(
    const NodeSpec& node, const ResolvedOperator& resolved,
    std::vector<ValueId> inputs, std::vector<ValueType> output_types,
    ScopeBuilder& builder, Scope& scope) {
  return NodeParser(node, resolved, std::move(inputs), std::move(output_types),
                    builder, scope)
      .Parse();
}

bool Compatible(ValueType a, ValueType b) {
  return ValueType::OptionalOf(a) == ValueType::OptionalOf(b);
}

absl::Status AddOutputs(const GraphSpec& spec,
                        const std::vector<ValueId>& values, Graph& graph) {
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueSpec& output = spec.outputs[i];
    if (values[i] == kNoValue)
      return Invalid("output \"", output.name,
                     "\" is an omitted input of a function");
    const ValueType type = graph.value(values[i]).type;
    if (output.type.known() && !Compatible(output.type, type))
      return Invalid("output \"", output.name, "\" is declared as ",
                     output.type, ", but is ", type);
    graph.AddOutput(values[i]);
  }
  return absl::OkStatus();
}

}  // namespace ortolan
