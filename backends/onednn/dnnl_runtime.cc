#include "backends/onednn/dnnl_runtime.h"

#include <utility>

#include "oneapi/dnnl/dnnl_threadpool.hpp"
#include "runtime/base/memory.h"
#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {

const dnnl::engine& Engine() {
  static const dnnl::engine* const engine = [] {
    // The cache counts entries, not bytes. Plans hold the primitives in use.
    constexpr int kCachedPrimitives = 64;
    dnnl::set_primitive_cache_capacity(kCachedPrimitives);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *engine;
}

dnnl::primitive_attr DefaultAttributes() {
  dnnl::primitive_attr attributes;
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Stream::Stream(int threads)
    : threads_(threads),
      stream_(dnnl::threadpool_interop::make_stream(Engine(), this)) {
  dnnl_threadpool_interop_set_max_concurrency(threads);
}

bool Stream::get_in_parallel() const { return InParallelRegion(); }

void Stream::parallel_for(int count,
                          const std::function<void(int, int)>& body) {
  ParallelFor(threads_, count,
              [&](int64_t task, int) { body(static_cast<int>(task), count); });
}

WeightLayouts::WeightLayouts(Tensor plain, const dnnl::memory::desc& layout) {
  entries_.push_back(
      {dnnl::memory(layout, Engine(), plain.mutable_data()), plain.owner()});
}

absl::StatusOr<dnnl::memory> WeightLayouts::Get(
    const dnnl::memory::desc& layout, Stream& stream) {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.memory.get_desc() != layout) continue;
    plain_is_used_ = true;
    return entry.memory;
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> storage,
                        AllocateBytes(layout.get_size()));
  const dnnl::memory packed(layout, Engine(), storage.get());
  const dnnl::memory source = entries_.front().memory;
  stream.Execute(dnnl::reorder(source, packed),
                 {{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, packed}});
  if (!std::exchange(plain_is_used_, true)) entries_.clear();
  entries_.push_back({packed, std::move(storage)});
  return packed;
}

}  // namespace ortolan::onednn
