// An operator's arity and type constraints.

#ifndef ORTOLAN_RUNTIME_IMPORT_SIGNATURE_H_
#define ORTOLAN_RUNTIME_IMPORT_SIGNATURE_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

struct Signature {
  struct Parameter {
    std::string name;
    // A position in `variables`. Parameters with the same one have one type.
    int variable = 0;
    bool optional = false;
    // Only the last may be.
    bool variadic = false;
    // Whether the arguments of a variadic parameter have one type.
    bool homogeneous = true;
    int least_count = 1;
  };

  // Reads the syntax that OpDef::signature describes.
  static absl::StatusOr<Signature> Parse(std::string_view text);

  // Checks a node's inputs, in which an unknown type marks an omitted one.
  // Returns its outputs' types, unknown where the inputs do not decide them.
  absl::StatusOr<std::vector<ValueType>> Apply(
      absl::Span<const ValueType> input_types, int num_outputs) const;
  absl::Status CheckOutput(int index, ValueType type) const;
  bool RequiresOutput(int index) const;
  // The number of outputs up to the last that is not optional.
  int LeastOutputs() const;

  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  // The types that each variable may take.
  std::vector<std::vector<ValueType>> variables;

  // The rest comes only from standard schemas.
  int since_version = 0;
  bool lists_attributes = false;
  std::set<std::string, std::less<>> attributes;
  std::vector<std::string> required_attributes;
  Attributes defaults;
  bool has_function_body = false;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SIGNATURE_H_
