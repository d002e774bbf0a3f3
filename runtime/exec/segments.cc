#include "runtime/exec/segments.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace ortolan {
namespace {

bool HoldsSizes(ValueType type) {
  return type == DataType::kInt64 || type == DataType::kInt32 ||
         type == DataType::kBool;
}

void CutSegments(Program& program) {
  // Whether each instruction could run while its segment is planned.
  std::vector<bool> plannable(program.instructions.size());
  int begin = 0;
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const Instruction& instruction = program.instructions[i];
    const std::vector<ValueId>& inputs = instruction.node.inputs;
    for (size_t k = 0; k < inputs.size(); ++k) {
      const int producer =
          inputs[k] == kNoValue ? -1 : program.values[inputs[k]].producer;
      if (producer < begin) continue;
      if (program.instructions[producer].traits.late_outputs ||
          (InMask(instruction.traits.value_inputs, k) &&
           !plannable[producer])) {
        program.segments.push_back({.begin = begin, .end = i});
        begin = i;
      }
    }
    // Arithmetic on sizes that enter the segment is done while planning, but a
    // network that merely ends in a size is not.
    const auto available = [&](ValueId id) {
      if (id == kNoValue) return true;
      const ProgramValue& value = program.values[id];
      return value.producer >= begin
                 ? static_cast<bool>(plannable[value.producer])
                 : !value.constant.is_none() || HoldsSizes(value.type);
    };
    const OpTraits& traits = instruction.traits;
    plannable[i] =
        traits.pure && !traits.late_outputs &&
        instruction.subprograms.empty() &&
        (traits.reads_only_shapes || absl::c_all_of(inputs, available));
  }
  program.segments.push_back(
      {.begin = begin, .end = static_cast<int>(program.instructions.size())});
}

void FindEntries(Program& program, Segment& segment) {
  absl::flat_hash_set<ValueId> needed;
  absl::flat_hash_set<ValueId> entered;
  for (int i = segment.end; i-- > segment.begin;) {
    Instruction& instruction = program.instructions[i];
    instruction.decides_shapes =
        absl::c_any_of(instruction.node.outputs,
                       [&](ValueId id) { return needed.contains(id); });
    const bool reads_elements =
        instruction.decides_shapes && !instruction.traits.reads_only_shapes;
    for (size_t k = 0; k < instruction.node.inputs.size(); ++k) {
      const ValueId id = instruction.node.inputs[k];
      if (id == kNoValue || !program.values[id].constant.is_none()) continue;
      if (reads_elements || InMask(instruction.traits.value_inputs, k))
        needed.insert(id);
      if (program.values[id].producer < segment.begin &&
          entered.insert(id).second)
        segment.entries.push_back({id});
    }
  }
  for (Segment::Entry& entry : segment.entries)
    entry.by_value = needed.contains(entry.value);
}

}  // namespace

void FindSegments(Program& program) {
  CutSegments(program);
  for (Segment& segment : program.segments) FindEntries(program, segment);
}

}  // namespace ortolan
