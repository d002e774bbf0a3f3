#ifndef ORTOLAN_RUNTIME_SESSION_SAVE_OPTIMIZED_H_
#define ORTOLAN_RUNTIME_SESSION_SAVE_OPTIMIZED_H_

#include <string>

#include "absl/status/status.h"
#include "runtime/backend/backend.h"
#include "runtime/import/save_model.h"
#include "runtime/ir/model_spec.h"
#include "runtime/session/session.h"

namespace ortolan {

// Writes `model` as standard ONNX, with the free dimensions that `options` fix,
// the main graph's constants folded and its dead nodes dropped. Fusions belong
// to a backend and are left to whoever loads the file.
absl::Status SaveOptimizedModel(ModelSpec model,
                                const BackendRegistry& backends,
                                const SessionOptions& options,
                                const std::string& path,
                                const SaveOptions& save = {});

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_SESSION_SAVE_OPTIMIZED_H_
