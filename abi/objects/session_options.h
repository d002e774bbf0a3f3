#ifndef ORTOLAN_ABI_OBJECTS_SESSION_OPTIONS_H_
#define ORTOLAN_ABI_OBJECTS_SESSION_OPTIONS_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abi/objects/key_value_pairs.h"
#include "abi/objects/value.h"
#include "onnxruntime_c_api.h"
#include "runtime/session/session.h"

namespace ortolan {
struct AddedDomain;
}  // namespace ortolan

struct OrtSessionOptions {
  // What a custom-op library is given when it registers with these options.
  const OrtApiBase* api_base = nullptr;
  // Both are abi/host's. A session's operators keep their own libraries loaded.
  std::vector<std::shared_ptr<void>> custom_op_libraries;
  std::vector<std::shared_ptr<ortolan::AddedDomain>> custom_op_domains;

  // The next three are added to it when a session is made.
  ortolan::SessionOptions runtime;
  ortolan::capi::StringMap config;
  std::map<std::string, OrtValue> initializers;
  std::map<std::string, OrtValue> external_initializers;

  // Null unless the client chose a device, or a way to choose one.
  const OrtEpDevice* device = nullptr;
  EpSelectionDelegate select_device = nullptr;
  void* select_device_state = nullptr;

  std::string optimized_model_path;
  std::optional<std::string> profile_prefix;
  // Set from any thread.
  std::shared_ptr<std::atomic<bool>> cancel_load =
      std::make_shared<std::atomic<bool>>(false);
  bool use_global_threads = false;

  // What is unset comes from the environment.
  std::string log_id;
  std::optional<OrtLoggingLevel> log_level;
  OrtLoggingFunction log_function = nullptr;
  void* log_parameter = nullptr;

  // Only reported back: memory is always planned, and nodes run in order.
  bool memory_pattern = true;
  ExecutionMode execution_mode = ORT_SEQUENTIAL;
};

#endif  // ORTOLAN_ABI_OBJECTS_SESSION_OPTIONS_H_
