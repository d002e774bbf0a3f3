#ifndef ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_
#define ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "runtime/import/signature.h"
#include "runtime/ir/model_spec.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

// How deep subgraphs and function calls may nest.
inline constexpr int kMaxNesting = 64;
// How many nodes a model may have once its functions are inlined.
inline constexpr int64_t kMaxNodes = 2'000'000;

// What a node's domain and operator name stand for.
struct ResolvedOperator {
  int opset = 0;
  // Absent for a model's own functions, and for operators that check
  // themselves.
  std::optional<Signature> signature;
  // At most one of these is set. With neither, the schema's function body runs.
  const OpDef* definition = nullptr;
  const FunctionSpec* function = nullptr;
};

// Looks operators up for one model, which it borrows, as it does the registry.
class OperatorResolver {
 public:
  OperatorResolver(const ModelSpec& model, const OpRegistry& registry);

  // Refuses a model that has unsupported operators, listing them all, or that
  // is recursive or beyond the limits above.
  absl::Status Survey();

  // `opsets` are those of the function that holds the node, if any. The model's
  // apply to the domains that they lack.
  absl::StatusOr<const ResolvedOperator*> Resolve(const NodeSpec& node,
                                                  const Opsets& opsets);

 private:
  using Name = std::tuple<std::string, std::string, std::string>;

  absl::StatusOr<ResolvedOperator> LookUp(const NodeSpec& node,
                                          int opset) const;
  // The graph's size once its functions are inlined.
  absl::StatusOr<int64_t> CountNodes(const GraphSpec& graph,
                                     const Opsets& opsets, int depth);
  absl::StatusOr<int64_t> CountNodes(const FunctionSpec& function, int depth);

  const ModelSpec& model_;
  const OpRegistry& registry_;
  std::map<Name, const FunctionSpec*> functions_;
  std::map<std::pair<Name, int>, ResolvedOperator> resolved_;
  // Empty while the function is being counted.
  std::map<const FunctionSpec*, std::optional<int64_t>> function_sizes_;
  // The first node of each unsupported operator.
  std::map<std::string, std::string> unsupported_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_
