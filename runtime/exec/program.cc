#include "runtime/exec/program.h"

#include <utility>

#include "runtime/exec/executor.h"
#include "runtime/exec/segments.h"

namespace ortolan {
namespace {

absl::StatusOr<Instruction> CompileNode(Graph& graph, Node& node,
                                        const BackendChain& backends) {
  Instruction instruction{.traits = node.op->traits()};
  ABSL_ASSIGN_OR_RETURN(instruction.chosen, backends.Choose(graph, node));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor* weight = graph.constant(node.inputs[i]);
    if (weight == nullptr ||
        !InMask(instruction.chosen.kernel.absorbed_inputs, i))
      continue;
    graph.SetInput(
        &node, i,
        graph.AddConstant(Tensor(weight->type(), weight->shape(), nullptr)));
  }
  for (const std::shared_ptr<Graph>& subgraph :
       std::exchange(node.subgraphs, {})) {
    ABSL_ASSIGN_OR_RETURN(Program program,
                          CompileProgram(std::move(*subgraph), backends));
    instruction.subprograms.push_back(
        std::make_shared<Executor>(std::move(program)));
  }
  instruction.node = node;
  // Such a kernel need not make an output that nothing reads.
  if (instruction.traits.late_outputs &&
      node.As<SelfContainedOp>() != nullptr) {
    for (ValueId& id : instruction.node.outputs) {
      if (id != kNoValue && graph.value(id).consumers.empty() &&
          graph.value(id).output_uses == 0)
        id = kNoValue;
    }
  }
  return instruction;
}

// Numbers the values that are still in use from zero, and notes their
// lifetimes.
void NumberValues(const Graph& graph, Program& program) {
  std::vector<ValueId> numbers(graph.num_values(), kNoValue);
  const auto renumber = [&](ValueId& id, int use) -> ProgramValue& {
    if (numbers[id] == kNoValue) {
      numbers[id] = static_cast<ValueId>(program.values.size());
      const ValueInfo& info = graph.value(id);
      program.values.push_back(
          {.type = info.type,
           .constant = info.constant ? Value(*info.constant) : Value()});
    }
    id = numbers[id];
    program.values[id].last_use = use;
    return program.values[id];
  };
  program.inputs = graph.inputs();
  for (ValueId& id : program.inputs) renumber(id, -1);
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    Node& node = program.instructions[i].node;
    for (ValueId& id : node.inputs) {
      if (id != kNoValue) renumber(id, i);
    }
    for (ValueId& id : node.outputs) {
      if (id != kNoValue) renumber(id, i).producer = i;
    }
  }
  program.outputs = graph.outputs();
  for (int i = static_cast<int>(program.outputs.size()); i-- > 0;) {
    renumber(program.outputs[i], ProgramValue::kOutlivesRun).output_index = i;
  }
}

}  // namespace

absl::StatusOr<Program> CompileProgram(Graph graph,
                                       const BackendChain& backends) {
  graph.Sort();
  Program program{.threads = backends.options().threads};
  const std::vector<Node*> nodes = graph.nodes();
  program.instructions.reserve(nodes.size());
  for (Node* node : nodes) {
    absl::StatusOr<Instruction> instruction =
        CompileNode(graph, *node, backends);
    if (!instruction.ok())
      return WithContext(node->Label(), instruction.status());
    program.instructions.push_back(*std::move(instruction));
  }
  NumberValues(graph, program);
  FindSegments(program);
  return program;
}

}  // namespace ortolan
