// Sessions from graphs in ONNX's text syntax.

#ifndef ORTOLAN_TESTS_SESSION_TEXT_MODEL_H_
#define ORTOLAN_TESTS_SESSION_TEXT_MODEL_H_

#include <string>
#include <string_view>

#include "backends/builtin_backends.h"
#include "runtime/session/session.h"

namespace ortolan {

// `text` is a graph at opset 20, and any functions of the domain "local".
inline absl::StatusOr<Session> SessionOf(std::string_view text,
                                         const SessionOptions& options = {}) {
  ABSL_ASSIGN_OR_RETURN(
      ModelSpec model,
      LoadModelText(absl::StrCat(
          R"(<ir_version: 9, opset_import: ["" : 20, "local" : 1]>)", text)));
  return Session::FromSpec(std::move(model), BuiltinBackends(), options);
}

template <typename T>
std::string MessageOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

}  // namespace ortolan

#endif  // ORTOLAN_TESTS_SESSION_TEXT_MODEL_H_
