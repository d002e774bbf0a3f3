#include "runtime/exec/plan_cache.h"

#include <utility>

namespace ortolan {
namespace {

template <typename T>
void Append(std::string& key, const T* values, size_t count) {
  if (count > 0)
    key.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

}  // namespace

void PlanCache::BuildKey(size_t segment) {
  key_.clear();
  Append(key_, &segment, 1);
  for (const Segment::Entry& entry : program_.segments[segment].entries) {
    const Value& value = slots_[entry.value];
    const Tensor& tensor = value.tensor();
    key_.push_back(static_cast<char>(value.is_tensor() ? tensor.rank() : -1));
    Append(key_, tensor.shape().data(), tensor.rank());
    if (!entry.by_value) continue;
    if (tensor.type() != DataType::kString) {
      Append(key_, tensor.data(), tensor.byte_size());
      continue;
    }
    for (const std::string& text : tensor.span<std::string>())
      absl::StrAppend(&key_, text.size(), ":", text);
  }
}

absl::StatusOr<Plan*> PlanCache::Get(size_t segment) {
  BuildKey(segment);
  SegmentPlans& plans = segments_[segment];
  const bool drifting = std::exchange(plans.drifting, false);
  if (plans.latest_key == key_) return plans.latest.get();

  std::unique_ptr<Plan> plan;
  if (auto found = earlier_.extract(key_)) {
    plan = std::move(found.mapped());
    earlier_bytes_ -= plan->retained_bytes;
  } else {
    const Segment& which = program_.segments[segment];
    if (drifting) plans.latest_key.clear();
    ABSL_ASSIGN_OR_RETURN(
        plan, drifting
                  ? RemakePlan(program_, which, slots_,
                               std::move(*std::exchange(plans.latest, nullptr)))
                  : MakePlan(program_, which, slots_, plans.latest.get()));
    plans.drifting = 2 * plan->changed_locals < plan->locals.size();
  }
  std::swap(plans.latest, plan);
  std::swap(plans.latest_key, key_);
  if (plan != nullptr && plan->retained_bytes <= kMaxBytes) {
    // A miss is cheap, so a full cache simply starts again.
    if (earlier_bytes_ + plan->retained_bytes > kMaxBytes) {
      earlier_.clear();
      earlier_bytes_ = 0;
    }
    earlier_bytes_ += plan->retained_bytes;
    earlier_.emplace(key_, std::move(plan));
  }
  return plans.latest.get();
}

}  // namespace ortolan
