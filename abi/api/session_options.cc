#include "abi/objects/session_options.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "abi/api/arguments.h"
#include "abi/api/table.h"
#include "abi/api/topics.h"
#include "abi/objects/allocator.h"
#include "abi/objects/slot.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

using Options = OrtSessionOptions&;

void CreateSessionOptions(OrtSessionOptions*& out) {
  out = new OrtSessionOptions;
  out->api_base = &ApiBase();
}

void CloneSessionOptions(const OrtSessionOptions& options,
                         OrtSessionOptions*& out) {
  auto clone = std::make_unique<OrtSessionOptions>(options);
  clone->cancel_load =
      std::make_shared<std::atomic<bool>>(options.cancel_load->load());
  out = clone.release();
}

absl::Status SetSessionExecutionMode(Options options, int32_t mode) {
  ABSL_RETURN_IF_ERROR(
      CheckEnum("the execution mode", mode, ORT_SEQUENTIAL, ORT_PARALLEL));
  options.execution_mode = static_cast<ExecutionMode>(mode);
  return absl::OkStatus();
}

absl::Status SetSessionGraphOptimizationLevel(Options options, int32_t level) {
  switch (level) {
    case ORT_DISABLE_ALL:
      options.runtime.optimization = Optimization::kNone;
      return absl::OkStatus();
    case ORT_ENABLE_BASIC:
      options.runtime.optimization = Optimization::kPortable;
      return absl::OkStatus();
    case ORT_ENABLE_EXTENDED:
    case ORT_ENABLE_LAYOUT:
    case ORT_ENABLE_ALL:
      options.runtime.optimization = Optimization::kFull;
      return absl::OkStatus();
    default:
      return Invalid("there is no optimisation level ", level);
  }
}

absl::Status SetSessionLogSeverityLevel(Options options, int level) {
  // -1 asks for the environment's level.
  if (level == -1) {
    options.log_level.reset();
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(options.log_level, ToLoggingLevel(level));
  return absl::OkStatus();
}

void SetUserLoggingFunction(Options options, OrtLoggingFunction function,
                            void* parameter) {
  options.log_function = function;
  options.log_parameter = parameter;
}

void AddFreeDimensionOverride(Options options, std::string_view denotation,
                              int64_t size) {
  options.runtime.dimensions_by_denotation[std::string(denotation)] = size;
}

void AddFreeDimensionOverrideByName(Options options, std::string_view name,
                                    int64_t size) {
  options.runtime.dimensions_by_name[std::string(name)] = size;
}

absl::Status AddSessionConfigEntry(Options options, std::string_view key,
                                   std::string_view value) {
  return AddConfigEntry(options.config, key, value);
}

void HasSessionConfigEntry(const OrtSessionOptions& options,
                           std::string_view key, int& out) {
  out = options.config.contains(key);
}

absl::Status GetSessionConfigEntry(const OrtSessionOptions& options,
                                   std::string_view key, char* buffer,
                                   size_t& size) {
  const auto entry = options.config.find(key);
  if (entry == options.config.end())
    return Invalid("there is no config entry \"", key, "\"");
  return CopyStringToBuffer(entry->second, buffer, size);
}

void GetSessionOptionsConfigEntries(const OrtSessionOptions& options,
                                    OrtKeyValuePairs*& out) {
  out = new OrtKeyValuePairs(options.config);
}

absl::Status AddOnce(std::map<std::string, OrtValue>& initializers,
                     std::string_view name, const OrtValue& value) {
  if (!value.is_tensor())
    return Invalid("the initializer \"", name, "\" must be a tensor");
  if (!initializers.emplace(name, value).second)
    return Invalid("the initializer \"", name, "\" was added already");
  return absl::OkStatus();
}

absl::Status AddInitializer(Options options, std::string_view name,
                            const OrtValue& value) {
  return AddOnce(options.initializers, name, value);
}

absl::Status AddExternalInitializers(Options options, const char* const* names,
                                     const OrtValue* const* values,
                                     size_t count) {
  ABSL_RETURN_IF_ERROR(CheckPointers("names", names, count));
  ABSL_RETURN_IF_ERROR(CheckPointers("initializers", values, count));
  for (size_t i = 0; i < count; ++i) {
    ABSL_RETURN_IF_ERROR(
        AddOnce(options.external_initializers, names[i], *values[i]));
  }
  return absl::OkStatus();
}

absl::Status AddExternalInitializersFromFilesInMemory(Options options,
                                                      const char* const* names,
                                                      char* const* buffers,
                                                      const size_t* sizes,
                                                      size_t count) {
  ABSL_RETURN_IF_ERROR(CheckPointers("file names", names, count));
  ABSL_RETURN_IF_ERROR(CheckPointers("buffers", buffers, count));
  ABSL_RETURN_IF_ERROR(CheckArray("sizes", sizes, count));
  for (size_t i = 0; i < count; ++i) {
    if (!options.runtime.load.external_data_files
             .emplace(names[i], std::string_view(buffers[i], sizes[i]))
             .second) {
      return Invalid("the file \"", names[i], "\" was added already");
    }
  }
  return absl::OkStatus();
}

void FillSimpleSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, SetOptimizedModelFilePath,
                  [](Options options, std::string_view path) {
                    options.optimized_model_path = path;
                  });
  ORTOLAN_SLOT_AS(api, EnableProfiling,
                  [](Options options, std::string_view prefix) {
                    options.profile_prefix = prefix;
                  });
  ORTOLAN_SLOT_AS(api, DisableProfiling,
                  [](Options options) { options.profile_prefix.reset(); });
  ORTOLAN_SLOT_AS(api, EnableMemPattern,
                  [](Options options) { options.memory_pattern = true; });
  ORTOLAN_SLOT_AS(api, DisableMemPattern,
                  [](Options options) { options.memory_pattern = false; });
  ORTOLAN_SLOT_AS(api, GetMemPatternEnabled,
                  [](const OrtSessionOptions& options, int& out) {
                    out = options.memory_pattern;
                  });
  ORTOLAN_SLOT_AS(api, GetSessionExecutionMode,
                  [](const OrtSessionOptions& options, ExecutionMode& out) {
                    out = options.execution_mode;
                  });
  ORTOLAN_SLOT_AS(
      api, SetSessionLogId,
      [](Options options, std::string_view id) { options.log_id = id; });
  ORTOLAN_SLOT_AS(api, SetIntraOpNumThreads, [](Options options, int threads) {
    options.runtime.threads = threads;
  });
  ORTOLAN_SLOT_AS(api, DisablePerSessionThreads,
                  [](Options options) { options.use_global_threads = true; });
  ORTOLAN_SLOT_AS(
      api, SessionOptionsSetLoadCancellationFlag,
      [](Options options, bool cancel) { *options.cancel_load = cancel; });
}

// None of these can change a result. Runs are always deterministic.
void FillIgnoredSlots(ApiTable& api) {
  ORTOLAN_IGNORED_SLOT(api, EnableCpuMemArena);
  ORTOLAN_IGNORED_SLOT(api, DisableCpuMemArena);
  ORTOLAN_IGNORED_SLOT(api, SetSessionLogVerbosityLevel);
  ORTOLAN_IGNORED_SLOT(api, SetInterOpNumThreads);
  ORTOLAN_IGNORED_SLOT(api, SetDeterministicCompute);
  ORTOLAN_IGNORED_SLOT(api, SessionOptionsSetCustomCreateThreadFn);
  ORTOLAN_IGNORED_SLOT(api, SessionOptionsSetCustomThreadCreationOptions);
  ORTOLAN_IGNORED_SLOT(api, SessionOptionsSetCustomJoinThreadFn);
  ORTOLAN_IGNORED_SLOT(api, SessionOptionsSetWeightlessSourceModelBuffer);
  ORTOLAN_IGNORED_SLOT(api, SessionOptionsSetEpContextDataReadFunc);
}

}  // namespace

void FillSessionOptionSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateSessionOptions);
  ORTOLAN_SLOT(api, CloneSessionOptions);
  ORTOLAN_RELEASE_SLOT(api, SessionOptions);
  ORTOLAN_SLOT(api, SetSessionExecutionMode);
  ORTOLAN_SLOT(api, SetSessionGraphOptimizationLevel);
  ORTOLAN_SLOT(api, SetSessionLogSeverityLevel);
  ORTOLAN_SLOT(api, SetUserLoggingFunction);
  ORTOLAN_SLOT(api, AddFreeDimensionOverride);
  ORTOLAN_SLOT(api, AddFreeDimensionOverrideByName);
  ORTOLAN_SLOT(api, AddSessionConfigEntry);
  ORTOLAN_SLOT(api, HasSessionConfigEntry);
  ORTOLAN_SLOT(api, GetSessionConfigEntry);
  ORTOLAN_SLOT(api, GetSessionOptionsConfigEntries);
  ORTOLAN_SLOT(api, AddInitializer);
  ORTOLAN_SLOT(api, AddExternalInitializers);
  ORTOLAN_SLOT(api, AddExternalInitializersFromFilesInMemory);
  FillSimpleSlots(api);
  FillIgnoredSlots(api);
}

}  // namespace ortolan::capi
