#ifndef ORTOLAN_ABI_OBJECTS_LOGGER_H_
#define ORTOLAN_ABI_OBJECTS_LOGGER_H_

#include <source_location>
#include <string>

#include "onnxruntime_c_api.h"

struct OrtLogger {
  // These drop a message that is less severe than `level`.
  void Log(OrtLoggingLevel severity, const char* message, const char* file,
           int line, const char* function_name) const;
  void Log(OrtLoggingLevel severity, const std::string& message,
           std::source_location where = std::source_location::current()) const {
    Log(severity, message.c_str(), where.file_name(),
        static_cast<int>(where.line()), "");
  }

  OrtLoggingLevel level = ORT_LOGGING_LEVEL_WARNING;
  std::string id;
  // Null for standard error.
  OrtLoggingFunction function = nullptr;
  void* parameter = nullptr;
};

#endif  // ORTOLAN_ABI_OBJECTS_LOGGER_H_
