// NonMaxSuppression.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "backends/common/families.h"
#include "runtime/ops/detection.h"

namespace ortolan::common {
namespace {

struct Box {
  static Box Read(const float* box, bool centred) {
    if (centred)
      return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2,
              box[1] + box[3] / 2};
    return {std::min(box[0], box[2]), std::min(box[1], box[3]),
            std::max(box[0], box[2]), std::max(box[1], box[3])};
  }

  float Area() const { return (right - left) * (bottom - top); }

  // Whether the intersection over the union is above the threshold.
  bool Overlaps(const Box& other, float threshold) const {
    const float width =
        std::min(right, other.right) - std::max(left, other.left);
    const float height =
        std::min(bottom, other.bottom) - std::max(top, other.top);
    const float shared = width * height;
    return (width > 0) & (height > 0) &
           (shared / (Area() + other.Area() - shared) > threshold);
  }

  float left;
  float top;
  float right;
  float bottom;
};

bool OverlapsAny(const Box& box, const std::vector<Box>& others,
                 float threshold) {
  // Whole blocks, with no branch inside, vectorise.
  constexpr size_t kBlock = 16;
  for (size_t first = 0; first < others.size(); first += kBlock) {
    int overlaps = 0;
    for (const Box& other : absl::MakeSpan(others).subspan(first, kBlock))
      overlaps |= box.Overlaps(other, threshold);
    if (overlaps != 0) return true;
  }
  return false;
}

// The boxes that one class of one sample keeps, best first.
std::vector<int64_t> Select(const NonMaxSuppressionOp& op, int64_t task,
                            int64_t limit, float threshold,
                            const RunContext& context) {
  const int64_t count = context.shape(1)[2];
  const float* boxes =
      context.input(0).data<float>() + task / context.shape(1)[1] * count * 4;
  const float* scores = context.input(1).data<float>() + task * count;
  const float* floor =
      context.has_input(4) ? context.input(4).data<float>() : nullptr;
  // The index is negated so that the first of equal scores wins.
  std::vector<std::pair<float, int64_t>> heap;
  for (int64_t i = 0; i < count; ++i) {
    if (floor != nullptr ? scores[i] > *floor : !std::isnan(scores[i]))
      heap.emplace_back(scores[i], -i);
  }
  std::make_heap(heap.begin(), heap.end());
  std::vector<int64_t> selected;
  std::vector<Box> kept;
  for (; !heap.empty() && std::ssize(selected) < limit; heap.pop_back()) {
    std::pop_heap(heap.begin(), heap.end());
    const int64_t index = -heap.back().second;
    const Box box = Box::Read(boxes + 4 * index, op.centred);
    if (OverlapsAny(box, kept, threshold)) continue;
    kept.push_back(box);
    selected.push_back(index);
  }
  return selected;
}

absl::Status RunNonMaxSuppression(const NonMaxSuppressionOp& op,
                                  RunContext& context) {
  const int64_t limit =
      context.has_input(2) ? *context.input(2).data<int64_t>() : 0;
  const float threshold =
      context.has_input(3) ? *context.input(3).data<float>() : 0;
  if (!(threshold >= 0 && threshold <= 1))
    return Invalid("iou_threshold is ", threshold, ", but must be from 0 to 1");
  const Tensor& scores = context.input(1);
  std::vector<std::vector<int64_t>> selected(
      scores.size() == 0 ? 0 : scores.dim(0) * scores.dim(1));
  context.ParallelRanges(
      std::ssize(selected), 4 * scores.dim(2),
      [&](IndexRange tasks, int /*thread*/) {
        for (int64_t task = tasks.begin; task < tasks.end; ++task)
          selected[task] = Select(op, task, limit, threshold, context);
      });
  std::vector<int64_t> rows;
  for (int64_t task = 0; task < std::ssize(selected); ++task) {
    for (int64_t index : selected[task])
      rows.insert(rows.end(),
                  {task / scores.dim(1), task % scores.dim(1), index});
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor output,
                        context.AllocateOutput(0, {std::ssize(rows) / 3, 3}));
  std::ranges::copy(rows, output.mutable_data<int64_t>());
  return absl::OkStatus();
}

}  // namespace

void AddSuppressionKernels(KernelTable& table) {
  table.Add(RunNonMaxSuppression);
}

}  // namespace ortolan::common
