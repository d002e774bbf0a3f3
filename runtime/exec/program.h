// A graph with its kernels chosen, in a fixed order. Immutable, and the same
// for all shapes.

#ifndef ORTOLAN_RUNTIME_EXEC_PROGRAM_H_
#define ORTOLAN_RUNTIME_EXEC_PROGRAM_H_

#include <limits>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/exec/backend_chain.h"
#include "runtime/ir/graph.h"

namespace ortolan {

class Executor;

struct Instruction {
  // Its ids are the program's, and `subprograms` replace its subgraphs.
  Node node;
  OpTraits traits;
  ChosenKernel chosen;
  std::vector<std::shared_ptr<Executor>> subprograms;
  // Some shape depends on its result, so it runs while its segment is planned.
  bool decides_shapes = false;
};

// A run of instructions whose shapes all follow from what enters it. A segment
// ends where a shape depends on data computed inside it.
struct Segment {
  struct Entry {
    ValueId value;
    // Shapes depend on its elements, and not only on its shape.
    bool by_value = false;
  };

  int begin = 0;
  int end = 0;
  // The values from before the segment that it reads, constants aside.
  std::vector<Entry> entries;
};

struct ProgramValue {
  static constexpr int kOutlivesRun = std::numeric_limits<int>::max();

  ValueType type;
  // None unless it is a constant.
  Value constant;
  // Instructions. Inputs and constants have -1 for their producer.
  int producer = -1;
  int last_use = -1;
  // Its first position among the program's outputs, or -1.
  int output_index = -1;
};

struct Program {
  std::vector<ProgramValue> values;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Instruction> instructions;
  std::vector<Segment> segments;
  int threads = 1;
};

// Consumes the graph, freeing each weight as soon as its kernels have packed
// it. `backends` must outlive the program.
absl::StatusOr<Program> CompileProgram(Graph graph,
                                       const BackendChain& backends);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_PROGRAM_H_
