#include "examples/skeleton_backend/skeleton_backend.h"

#include <memory>

#include "runtime/backend/kernel_table.h"
#include "runtime/passes/match.h"

namespace skeleton {
namespace {

// An operator of the backend's own. Only Lower makes it.
struct SquareOp : ortolan::Op {
  absl::Status Infer(ortolan::InferContext& context) const override {
    return context.SetOutput(0, context.shape(0));
  }
};

// Shapes are checked and outputs allocated before a kernel runs.
absl::Status RunSquare(const SquareOp& /*op*/, ortolan::RunContext& context) {
  const float* x = context.input(0).data<float>();
  float* y = context.output(0).mutable_data<float>();
  context.ParallelRanges(context.input(0).size(), 1,
                         [&](ortolan::IndexRange range, int /*thread*/) {
                           for (int64_t i = range.begin; i < range.end; ++i)
                             y[i] = x[i] * x[i];
                         });
  return absl::OkStatus();
}

class SkeletonBackend : public ortolan::Backend {
 public:
  SkeletonBackend() { kernels_.Add(RunSquare); }

  absl::Status Lower(ortolan::Graph& graph, FoldFunction /*fold*/) override {
    for (ortolan::Node* node : graph.nodes()) {
      if (Is(node, ortolan::BinaryKind::kMul) &&
          node->input(0) == node->input(1) && IsFloat(graph, node->output())) {
        graph.Rewrite(node, "Square", ortolan::MakeOp(SquareOp()),
                      {node->input(0)});
      }
    }
    return absl::OkStatus();
  }

  // The table refuses an operator that it lacks, which then goes to the
  // fallback.
  absl::StatusOr<ortolan::Kernel> CreateKernel(
      const ortolan::KernelRequest& request) override {
    return kernels_.Create(request);
  }

 private:
  ortolan::KernelTable kernels_;
};

}  // namespace

void Register(ortolan::BackendRegistry& backends) {
  backends.Add(
      "skeleton",
      [](const ortolan::BackendOptions&) {
        return std::make_unique<SkeletonBackend>();
      },
      "reference");
}

}  // namespace skeleton
