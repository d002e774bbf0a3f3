// A kernel's life has three phases: it is created once per node, prepared once
// per set of input shapes, and run many times.

#ifndef ORTOLAN_RUNTIME_BACKEND_KERNEL_H_
#define ORTOLAN_RUNTIME_BACKEND_KERNEL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/base/arithmetic.h"
#include "runtime/ir/op.h"

namespace ortolan {

// Inputs and outputs have their checked shapes. Only constants that the kernel
// did not absorb, and OpTraits::value_inputs, have data. Nothing here outlives
// the call. Late outputs have only their types.
class PrepareContext : public Operands {
 public:
  PrepareContext(const Operands& operands, int threads)
      : Operands(operands), threads_(threads) {}

  // The most threads that will run the step.
  int threads() const { return threads_; }

 private:
  int threads_;
};

// The executor's services to a running step.
class RunEnvironment {
 public:
  virtual ~RunEnvironment() = default;
  virtual absl::Status CheckCancelled() = 0;
  virtual absl::StatusOr<std::vector<Value>> RunSubgraph(
      int index, absl::Span<const Value> inputs) = 0;
};

// Inputs are borrowed for the call: Retain what an output keeps. Outputs are
// allocated and uninitialised, unless the operator has late outputs. They never
// overlap an input. Data is aligned for its element type and no further.
class RunContext : public PrepareContext {
 public:
  RunContext(const Operands& operands, int threads, std::byte* scratch,
             size_t shared_bytes, size_t thread_bytes,
             RunEnvironment* environment)
      : PrepareContext(operands, threads),
        scratch_(scratch),
        shared_bytes_(shared_bytes),
        thread_bytes_(thread_bytes),
        environment_(environment) {}

  // The memory that the Step asked for: uninitialised, aligned to 64 bytes.
  template <typename T = std::byte>
  T* scratch() const {
    return reinterpret_cast<T*>(scratch_);
  }
  template <typename T = std::byte>
  T* thread_scratch(int thread) const {
    return reinterpret_cast<T*>(scratch_ + shared_bytes_ +
                                thread * thread_bytes_);
  }

  // See runtime/base/thread_pool.h.
  void ParallelFor(
      int64_t tasks,
      absl::FunctionRef<void(int64_t task, int thread)> body) const;
  // Cuts [0, count) into at most one range per thread, or leaves it whole if
  // the work is too small to share. `item_cost` is roughly the number of
  // elements that one item touches.
  void ParallelRanges(
      int64_t count, int64_t item_cost,
      absl::FunctionRef<void(IndexRange range, int thread)> body) const;

  // Late outputs. Each that is not omitted must be made by one of these; for an
  // omitted one they keep nothing.
  absl::StatusOr<Tensor> AllocateOutput(int i, ShapeView shape);
  // Copies a borrowed tensor.
  absl::Status SetOutput(int i, const Value& value);

  // An error once the caller has asked the run to stop. For long loops, on the
  // calling thread.
  absl::Status CheckCancelled() const { return environment_->CheckCancelled(); }
  // Runs one of the node's subgraphs. The captured values are added to
  // `inputs`, and are not among this context's. A result may be one of
  // `inputs`, or a captured value, and then be borrowed.
  absl::StatusOr<std::vector<Value>> RunSubgraph(
      int index, absl::Span<const Value> inputs) const {
    return environment_->RunSubgraph(index, inputs);
  }

 private:
  std::byte* scratch_;
  size_t shared_bytes_;
  size_t thread_bytes_;
  RunEnvironment* environment_;
};

// A kernel's work at one set of shapes. It is skipped if every output is empty.
// One step never runs twice at once, and does not outlive its kernel.
struct Step {
  std::function<absl::Status(RunContext&)> run;
  size_t scratch_bytes = 0;
  size_t thread_scratch_bytes = 0;
  // What `run` holds, if that is much. Counts against the plan cache's limit.
  size_t retained_bytes = 0;
  // For profiles. A multiply-add is two.
  double flops = 0;
};

// A step's work in a form that makes some rows of its one output, where a
// tensor's rows run along its last axis. It lets the executor take a block of
// rows through several steps while that is in the cache.
struct RowStep {
  // A step may read this far beyond the rows that it needs.
  static constexpr size_t kReadableBytes = 64;

  // Runs on the calling thread, and on several at once for different rows. Its
  // results must be the Step's, however the rows are cut.
  std::function<void(const RunContext&, IndexRange rows)> run;
  // The inputs of which it reads only the same rows. Their other rows, and the
  // output's, may not exist.
  uint64_t row_inputs = 0;
  // If set, gives the rows that it reads of input 0 instead.
  std::function<IndexRange(IndexRange rows)> window;
  // It is efficient on multiples of the one, and on at least the other.
  int64_t row_unit = 1;
  int64_t least_rows = 1;
  size_t scratch_bytes = 0;
};

// Does not outlive its node's Op.
struct Kernel {
  // May be called from several threads at once. New shapes are common, so keep
  // it cheap.
  std::function<absl::StatusOr<Step>(const PrepareContext&)> prepare;
  // The constant inputs that the kernel has packed for itself. From now on they
  // have shapes but no data, so that a session holds each weight once.
  uint64_t absorbed_inputs = 0;
  // Optional. Called after `prepare` has succeeded, where operands are large.
  std::function<std::optional<RowStep>(const PrepareContext&)> prepare_rows;
};

// A kernel with nothing to prepare.
Kernel SimpleKernel(std::function<absl::Status(RunContext&)> run);

// An operator that brings its own kernel, whatever the backend: control flow, a
// plugin's operator, a Python function. Its kernel runs on the calling thread,
// outside any lock.
struct SelfContainedOp : Op {
  // Stands in for the backend's name in placements and profiles.
  virtual std::string_view provider() const = 0;
  virtual absl::StatusOr<Kernel> CreateKernel() const = 0;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BACKEND_KERNEL_H_
