// Ortolan's C++ API.
//
//   ABSL_ASSIGN_OR_RETURN(Session session,
//                         Session::FromFile("model.onnx", BuiltinBackends()));
//   ABSL_ASSIGN_OR_RETURN(std::vector<Value> outputs,
//                         session.Run({{"x", Tensor::Vector<float>({1, 2})}}));

#ifndef ORTOLAN_RUNTIME_SESSION_SESSION_H_
#define ORTOLAN_RUNTIME_SESSION_SESSION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/backend/backend.h"
#include "runtime/base/memory.h"
#include "runtime/exec/run_options.h"
#include "runtime/import/load_model.h"
#include "runtime/ir/model_spec.h"
#include "runtime/ir/op_registry.h"
#include "runtime/passes/optimization.h"

namespace ortolan {

struct SessionOptions {
  // If empty, ORTOLAN_BACKEND, and failing that "onednn".
  std::string backend;
  // "f32" or "bf16". If empty, ORTOLAN_PRECISION, and failing that "f32".
  std::string precision;
  // 0 for DefaultThreadCount().
  int threads = 0;
  Optimization optimization = Optimization::kFull;
  bool denormals_as_zero = false;
  // Limits tensors, arenas and packed weights. Null for no limit.
  std::shared_ptr<MemoryBudget> memory;
  // Sizes for the inputs' free dimensions, by name and by denotation.
  std::map<std::string, int64_t> dimensions_by_name;
  std::map<std::string, int64_t> dimensions_by_denotation;
  // Operators beyond the built-in ones. The session keeps the parse functions,
  // and all that they hold, until its kernels and Ops are gone.
  OpRegistry custom_ops;
  LoadOptions load;

  // Applies one of ONNX Runtime's config entries, or "ortolan.backend",
  // "ortolan.precision" or "ortolan.memory_limit" (bytes). Ignores other keys.
  absl::Status SetConfigEntry(std::string_view key, std::string_view value);
};

struct NamedValue {
  std::string_view name;
  Value value;
};

// A model that is ready to run. All methods are safe from many threads at once,
// and a failed run leaves the session usable.
class Session {
 public:
  static absl::StatusOr<Session> FromFile(const std::string& path,
                                          const BackendRegistry& backends,
                                          const SessionOptions& options = {});
  static absl::StatusOr<Session> FromBytes(std::string_view bytes,
                                           const BackendRegistry& backends,
                                           const SessionOptions& options = {});
  static absl::StatusOr<Session> FromSpec(ModelSpec model,
                                          const BackendRegistry& backends,
                                          const SessionOptions& options = {});

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // The inputs that have no default.
  const std::vector<ValueSpec>& inputs() const;
  // The inputs that default to an initializer.
  const std::vector<ValueSpec>& overridable_initializers() const;
  const std::vector<ValueSpec>& outputs() const;
  const ModelMetadata& metadata() const;
  const std::string& backend() const;
  int threads() const;
  // In the order of execution, each node before those of its subgraphs.
  std::vector<Placement> placements() const;

  // Borrows the inputs, and returns every output in memory of its own.
  absl::StatusOr<std::vector<Value>> Run(absl::Span<const NamedValue> inputs,
                                         const RunOptions& options = {}) const;

  // The same by position, for callers that count nanoseconds.
  //
  // `inputs` follows inputs() and then overridable_initializers(); a null or
  // missing entry is not fed. `outputs` follows outputs(). An entry that holds
  // a tensor already is filled in place, and must have the right type and
  // shape.
  absl::Status RunInto(absl::Span<const Value* const> inputs,
                       absl::Span<Value> outputs,
                       const RunOptions& options = {}) const;
  // Positions for RunInto. The error lists the valid names.
  absl::StatusOr<int> InputIndex(std::string_view name) const;
  absl::StatusOr<int> OutputIndex(std::string_view name) const;

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_SESSION_SESSION_H_
