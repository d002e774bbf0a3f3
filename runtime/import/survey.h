// A look over a whole model before any of it is built.

#ifndef ORTOLAN_RUNTIME_IMPORT_SURVEY_H_
#define ORTOLAN_RUNTIME_IMPORT_SURVEY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/import/operator_resolver.h"
#include "runtime/ir/model_spec.h"

namespace ortolan {

// How deep subgraphs and function calls may nest.
inline constexpr int kMaxNesting = 64;
// How many nodes a model may have once its functions are inlined.
inline constexpr int64_t kMaxNodes = 2'000'000;
// How many bytes of names and attributes inlining may copy.
inline constexpr int64_t kMaxInlinedBytes = int64_t{1} << 30;

// Refuses a model that has unsupported operators, listing them all, or that is
// recursive or beyond the limits above.
absl::Status Survey(const ModelSpec& model, OperatorResolver& resolver);

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IMPORT_SURVEY_H_
