#ifndef ORTOLAN_RUNTIME_EXEC_PLAN_CACHE_H_
#define ORTOLAN_RUNTIME_EXEC_PLAN_CACHE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/exec/plan.h"

namespace ortolan {

// The plans made for one set of slots, by what enters each segment.
class PlanCache {
 public:
  // Plans beyond each segment's latest may hold this much.
  static constexpr size_t kMaxBytes = 16 << 20;

  PlanCache(const Program& program, absl::Span<Value> slots)
      : program_(program), slots_(slots), segments_(program.segments.size()) {}

  // The plan for what is in the slots now. Valid until the next call.
  absl::StatusOr<Plan*> Get(size_t segment);

 private:
  struct SegmentPlans {
    std::string latest_key;
    std::unique_ptr<Plan> latest;
    // The latest plan has run once, and was much like the one before, as in a
    // decoder. The next is then made of it.
    bool drifting = false;
  };

  void BuildKey(size_t segment);

  const Program& program_;
  const absl::Span<Value> slots_;
  std::vector<SegmentPlans> segments_;
  absl::flat_hash_map<std::string, std::unique_ptr<Plan>> earlier_;
  size_t earlier_bytes_ = 0;
  std::string key_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_EXEC_PLAN_CACHE_H_
