// Runs oneDNN on Ortolan's thread pool. Its exceptions are left to the
// executor, which turns them into errors.

#ifndef ORTOLAN_BACKENDS_ONEDNN_DNNL_RUNTIME_H_
#define ORTOLAN_BACKENDS_ONEDNN_DNNL_RUNTIME_H_

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool_iface.hpp"
#include "runtime/tensor/tensor.h"

namespace ortolan::onednn {

const dnnl::engine& Engine();

// Full precision whatever the environment says, and scratch memory from the
// caller.
dnnl::primitive_attr DefaultAttributes();

// A stream on up to `threads` threads. Make it before any primitive that it
// will run, and on the same thread: oneDNN splits work when a primitive is
// created.
class Stream final : private dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Stream(int threads);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  void Execute(const dnnl::primitive& primitive,
               const std::unordered_map<int, dnnl::memory>& arguments) {
    primitive.execute(stream_, arguments);
  }

 private:
  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override;
  void parallel_for(int count,
                    const std::function<void(int, int)>& body) override;
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  int threads_;
  dnnl::stream stream_;
};

// One weight in the layouts that primitives have asked for, normally one. The
// plain form is freed once another exists. Thread-safe.
class WeightLayouts {
 public:
  WeightLayouts(Tensor plain, const dnnl::memory::desc& layout);

  absl::StatusOr<dnnl::memory> Get(const dnnl::memory::desc& layout,
                                   Stream& stream);

 private:
  struct Entry {
    dnnl::memory memory;
    std::shared_ptr<void> storage;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
  bool plain_is_used_ = false;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_DNNL_RUNTIME_H_
