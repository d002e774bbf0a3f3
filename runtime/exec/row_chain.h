// Consecutive steps that run together, a block of rows at a time.
//
// The tensors between them never exist whole. Each thread takes its own rows
// through all the steps, in buffers that stay in its cache, and waits for the
// others only at the end.

#ifndef ORTOLAN_RUNTIME_EXEC_ROW_CHAIN_H_
#define ORTOLAN_RUNTIME_EXEC_ROW_CHAIN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runtime/backend/kernel.h"

namespace ortolan {

// Whether a step with an operand this large should be offered to a chain.
bool OutgrowsCache(size_t bytes, int threads);

// One step in a run of consecutive steps that can all work by rows.
struct RowLink {
  struct Source {
    int input;
    // How many links back its producer is.
    int distance;
  };

  RowStep step;
  // Has the output's type and shape.
  Tensor output;
  double flops = 0;
  // The inputs that earlier links of the run make.
  absl::InlinedVector<Source, 2> sources;
  // How many links on the output's last reader is. Past the run's end, unless
  // links alone read it, and by rows.
  int64_t reach = 0;
};

class RowChain {
 public:
  // The links of one chain, and where to cut the last one's output.
  struct Choice {
    IndexRange links;
    std::vector<int64_t> bounds;
  };

  // The chains that pay, last first.
  static std::vector<Choice> Choose(absl::Span<const RowLink> run, int threads);

  RowChain(absl::Span<const RowLink> run, Choice choice, int threads);

  size_t thread_scratch_bytes() const { return thread_scratch_bytes_; }
  size_t retained_bytes() const;

  // Call once for each link in turn. The operands must outlive the chain. Those
  // that the chain itself makes need only their shapes.
  void Connect(absl::Span<const Value* const> inputs, Value* output);

  void Run(const RunContext& context);

 private:
  // A link as one thread sees it.
  struct Station {
    absl::InlinedVector<const Value*, 4> inputs;
    Value* output = nullptr;
    // The rows that the buffer holds.
    IndexRange held;
  };
  // On its own cache lines, since its thread keeps writing it.
  struct alignas(64) Lane {
    std::vector<Station> stations;
    // Tensors that lie in this thread's buffers, and the link that makes each.
    std::vector<std::pair<std::unique_ptr<Value>, int>> views;
  };

  void RunBlock(IndexRange rows, std::byte* scratch, Lane& lane) const;

  std::vector<RowLink> links_;
  std::vector<int64_t> bounds_;
  // Within a thread's scratch memory, after what the steps ask for.
  std::vector<size_t> buffer_offsets_;
  size_t thread_scratch_bytes_ = 0;
  std::vector<Lane> lanes_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_ROW_CHAIN_H_
