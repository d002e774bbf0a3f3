// The runtime that has loaded the plugin, seen through its table of functions.
// Its objects are opaque here, even when that runtime is Ortolan.

#ifndef ORTOLAN_ABI_PLUGIN_HOST_H_
#define ORTOLAN_ABI_PLUGIN_HOST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/base/status.h"
#include "runtime/tensor/value.h"

namespace ortolan::plugin {

// Never kept in a global: one process may hold several runtimes.
class Host {
 public:
  explicit Host(const OrtApi& api) : api_(&api) {}

  const OrtApi& api() const { return *api_; }
  const OrtApi* operator->() const { return api_; }

  // Releases `status`.
  absl::Status Check(OrtStatus* status) const;
  OrtStatus* Report(const absl::Status& status) const;

  // Runs the body of a callback, which returns absl::Status.
  template <typename Body>
  OrtStatus* Guard(Body&& body) const noexcept {
    return Report(CatchExceptions(body));
  }

  // Calls a function whose last parameter is its result.
  template <typename Result, typename Function, typename... Arguments>
  absl::StatusOr<Result> Get(Function OrtApi::* function,
                             Arguments... arguments) const {
    Result result{};
    ABSL_RETURN_IF_ERROR(Check((api_->*function)(arguments..., &result)));
    return result;
  }

  // Calls a function that counts a list and one that reads it.
  template <typename Item, typename Count, typename Read, typename Owner>
  absl::StatusOr<std::vector<Item>> List(Count OrtApi::* count,
                                         Read OrtApi::* read,
                                         const Owner* owner) const {
    ABSL_ASSIGN_OR_RETURN(const size_t size, Get<size_t>(count, owner));
    std::vector<Item> items(size);
    if (size > 0)
      ABSL_RETURN_IF_ERROR(Check((api_->*read)(owner, items.data(), size)));
    return items;
  }

  absl::StatusOr<DataType> ElementType(
      const OrtTensorTypeAndShapeInfo* info) const;
  absl::StatusOr<Shape> Dimensions(const OrtTensorTypeAndShapeInfo* info) const;
  // Borrows a tensor's elements in the C API's layout, which is a Tensor's but
  // for strings and packed types.
  absl::StatusOr<Tensor> View(const OrtValue* value) const;
  // A tensor of any type, in memory of its own.
  absl::StatusOr<Tensor> Copy(const OrtValue* value) const;

  // A kernel's arguments, undefined for an omitted one. An input is copied only
  // if it is misaligned or has bools above 1.
  absl::StatusOr<Value> Input(const OrtKernelContext* context,
                              size_t index) const;
  absl::StatusOr<Tensor> Output(OrtKernelContext* context, size_t index,
                                DataType type, ShapeView shape) const;

 private:
  const OrtApi* api_;
};

// The error for a runtime whose GetApi does not know `version`.
OrtStatus* RuntimeIsTooOld(const OrtApiBase& base, uint32_t version);

}  // namespace ortolan::plugin

#endif  // ORTOLAN_ABI_PLUGIN_HOST_H_
