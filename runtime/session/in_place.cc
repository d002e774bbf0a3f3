#include "runtime/session/in_place.h"

#include "runtime/ops/attention_parts.h"
#include "runtime/ops/indexing.h"

namespace ortolan {

std::vector<int> InPlaceInputs(const Program& program) {
  std::vector<int> readers(program.values.size());
  for (const Instruction& instruction : program.instructions) {
    for (ValueId id : instruction.node.inputs) {
      if (id != kNoValue && !instruction.traits.reads_only_shapes)
        ++readers[id];
    }
  }
  std::vector<int> positions(program.values.size(), -1);
  for (int i = 0; i < std::ssize(program.inputs); ++i)
    positions[program.inputs[i]] = i;

  std::vector<int> inputs(program.outputs.size(), -1);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const ProgramValue& output = program.values[program.outputs[i]];
    if (output.producer < 0 || output.output_index != i) continue;
    const Node& node = program.instructions[output.producer].node;
    const ValueId cache = node.input(0);
    if ((node.As<AppendToCacheOp>() != nullptr ||
         node.As<TensorScatterOp>() != nullptr) &&
        cache != kNoValue && readers[cache] == 1 &&
        program.values[cache].output_index < 0)
      inputs[i] = positions[cache];
  }
  return inputs;
}

}  // namespace ortolan
