#include "runtime/import/build_graph.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "runtime/base/status.h"
#include "runtime/import/node_parser.h"
#include "runtime/import/operator_resolver.h"
#include "runtime/import/scope_builder.h"
#include "runtime/import/survey.h"

namespace ortolan {
namespace {

// Before this, every initializer had to be listed as an input.
constexpr int64_t kFirstIrWithOverridableInitializers = 4;

absl::Status SortInputs(const ModelSpec& model, BuiltModel& built) {
  absl::flat_hash_map<std::string_view, const Tensor*> initializers;
  for (const NamedTensor& initializer : model.graph.initializers)
    initializers[initializer.name] = &initializer.tensor;
  for (const ValueSpec& input : model.graph.inputs) {
    const auto initializer = initializers.find(input.name);
    if (initializer == initializers.end()) {
      if (!input.type.known())
        return Invalid("input \"", input.name, "\" has no type");
      built.inputs.push_back(input);
    } else if (model.ir_version >= kFirstIrWithOverridableInitializers) {
      const Tensor& tensor = *initializer->second;
      if (input.type.known() && !Compatible(input.type, tensor.type())) {
        return Invalid("input \"", input.name, "\" is declared as ", input.type,
                       ", but its initializer is ", tensor.type());
      }
      built.overridable_initializers.push_back(
          {input.name, input.type.known() ? input.type : tensor.type(),
           input.shape});
      built.defaults.push_back(tensor);
    }
  }
  return absl::OkStatus();
}

// Exporters write an empty shape for "unknown" too, so that is not checked.
std::optional<Shape> CheckedShape(const ValueSpec& input) {
  if (!input.type.is_tensor() || !input.shape || input.shape->empty())
    return std::nullopt;
  Shape shape;
  for (const Dimension& dim : *input.shape) shape.push_back(dim.size);
  return shape;
}

}  // namespace

absl::StatusOr<BuiltModel> BuildGraph(ModelSpec model,
                                      const OpRegistry& registry) {
  // A parameter would live on to the end of the caller's expression.
  const ModelSpec spec = std::move(model);
  OperatorResolver resolver(spec, registry);
  ABSL_RETURN_IF_ERROR(Survey(spec, resolver));

  BuiltModel built{.outputs = spec.graph.outputs, .metadata = spec.metadata};
  ABSL_RETURN_IF_ERROR(SortInputs(spec, built));
  const Attributes no_arguments;
  Scope scope{
      .graph = built.graph, .opsets = spec.opsets, .arguments = no_arguments};
  for (const std::vector<ValueSpec>* inputs :
       {&built.inputs, &built.overridable_initializers}) {
    for (const ValueSpec& input : *inputs)
      ABSL_RETURN_IF_ERROR(scope.Define(
          input.name,
          built.graph.AddInput(
              input.type, input.name,
              inputs == &built.inputs ? CheckedShape(input) : std::nullopt)));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<ValueId> outputs,
                        ScopeBuilder(resolver).BuildBody(spec.graph, scope));
  ABSL_RETURN_IF_ERROR(AddOutputs(spec.graph, outputs, built.graph));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!built.outputs[i].type.known())
      built.outputs[i].type = built.graph.value(outputs[i]).type;
  }
  built.graph.Sort();
  return built;
}

}  // namespace ortolan
