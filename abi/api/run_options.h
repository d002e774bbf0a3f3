#ifndef ORTOLAN_ABI_API_RUN_OPTIONS_H_
#define ORTOLAN_ABI_API_RUN_OPTIONS_H_

#include <atomic>
#include <optional>
#include <string>

#include "abi/objects/key_value_pairs.h"
#include "onnxruntime_c_api.h"

struct OrtRunOptions {
  // Set from any thread.
  std::atomic<bool> terminate = false;
  std::optional<std::string> profile_prefix;

  // Only reported back.
  std::string tag;
  int log_level = -1;
  int log_verbosity = 0;
  ortolan::capi::StringMap config;
};

#endif  // ORTOLAN_ABI_API_RUN_OPTIONS_H_
