// One segment of a program, prepared for one set of shapes.

#ifndef ORTOLAN_RUNTIME_EXEC_PLAN_H_
#define ORTOLAN_RUNTIME_EXEC_PLAN_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/exec/evaluate.h"
#include "runtime/exec/program.h"

namespace ortolan {

// A value lives in one of two places. If it is born and dies in the segment, it
// is one of the plan's own and lies in the arena. Otherwise it is in the slot
// that the run has for each value of the program.
struct Plan {
  // A slot that gets its tensor just before a step runs.
  struct Fill {
    Value* slot;
    // Has the type and shape.
    const Value* pattern;
    // The program's output that this memory ends up as, or -1.
    int output_index;
  };

  struct Action {
    const Instruction* instruction;
    // Has no `run` for a view, nor where every output is empty.
    Step step;
    // The operators that the step runs, if it is a chain that ends in this one.
    std::string chained_types;
    absl::InlinedVector<const Value*, 4> inputs;
    absl::InlinedVector<Value*, 1> outputs;
    absl::InlinedVector<Fill, 1> fills;
    // The slots that nothing reads afterwards.
    absl::InlinedVector<Value*, 1> releases;
  };

  // Points the plan's tensors into `arena`, which has `arena_bytes`. Scratch
  // memory is at its start.
  void Bind(std::byte* arena);

  std::vector<Action> actions;
  // Slots for later segments that take a value computed while planning.
  std::vector<std::pair<Value*, const Value*>> exports;
  // Slots that are dead before the first action.
  std::vector<Value*> releases;
  // The same for every step, so that each thread keeps its own memory.
  ScratchLayout scratch;
  size_t arena_bytes = 0;
  // Roughly what the plan itself holds.
  size_t retained_bytes = 0;

  // Never grows once there are pointers into it.
  std::vector<Value> locals;
  // Whether each was computed while planning.
  std::vector<bool> known;
  // Where each of the program's values is among them.
  absl::flat_hash_map<ValueId, int> positions;
  // How many differ from those of the plan before.
  size_t changed_locals = 0;
  std::vector<std::pair<Tensor*, size_t>> arena_offsets;
  std::byte* bound_arena = nullptr;
};

// Plans for the values now in the segment's entry slots. The plan points into
// `slots`, and serves whenever those have the same shapes, and the same
// elements where they enter by value. `before` may be null.
absl::StatusOr<std::unique_ptr<Plan>> MakePlan(const Program& program,
                                               const Segment& segment,
                                               absl::Span<Value> slots,
                                               const Plan* before);

// The same, made of an earlier plan for the segment. Only the instructions
// whose inputs have changed are inferred and prepared again.
absl::StatusOr<std::unique_ptr<Plan>> RemakePlan(const Program& program,
                                                 const Segment& segment,
                                                 absl::Span<Value> slots,
                                                 Plan before);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_PLAN_H_
