#include "abi/objects/logger.h"

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "absl/strings/str_cat.h"

void OrtLogger::Log(OrtLoggingLevel severity, const char* message,
                    const char* file, int line,
                    const char* function_name) const {
  if (severity < level) return;
  const std::string_view path = file;
  const std::string location = absl::StrCat(path.substr(path.rfind('/') + 1),
                                            ":", line, " ", function_name);
  if (function != nullptr) {
    function(parameter, severity, "onnxruntime", id.c_str(), location.c_str(),
             message);
  } else {
    const char letter = "VIWEF"[std::min(severity, ORT_LOGGING_LEVEL_FATAL)];
    std::fprintf(stderr, "[%c:ortolan:%s, %s] %s\n", letter, id.c_str(),
                 location.c_str(), message);
  }
}
