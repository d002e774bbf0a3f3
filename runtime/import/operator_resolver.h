#ifndef ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_
#define ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "runtime/import/signature.h"
#include "runtime/ir/model_spec.h"
#include "runtime/ir/op_registry.h"

namespace ortolan {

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

  // `opsets` are those of the function that holds the node, if any. The model's
  // apply to the domains that they lack.
  absl::StatusOr<const ResolvedOperator*> Resolve(const NodeSpec& node,
                                                  const Opsets& opsets);

 private:
  using Name = std::tuple<std::string, std::string, std::string>;

  absl::StatusOr<ResolvedOperator> LookUp(const NodeSpec& node,
                                          int opset) const;

  const ModelSpec& model_;
  const OpRegistry& registry_;
  std::map<Name, const FunctionSpec*> functions_;
  std::map<std::pair<Name, int>, ResolvedOperator> resolved_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_OPERATOR_RESOLVER_H_
