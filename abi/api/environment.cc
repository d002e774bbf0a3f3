#include "abi/api/environment.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "absl/base/no_destructor.h"
#include "runtime/base/status.h"

namespace ortolan::capi {
namespace {

absl::Status Acquire(OrtLoggingFunction function, void* parameter,
                     int32_t level, const char* id,
                     const OrtThreadingOptions* threading, OrtEnv*& out) {
  OrtEnv::Settings settings;
  ABSL_ASSIGN_OR_RETURN(settings.logger.level, ToLoggingLevel(level));
  settings.logger.id = id != nullptr ? id : "";
  settings.logger.function = function;
  settings.logger.parameter = parameter;
  if (threading != nullptr) settings.global_threads = *threading;

  static absl::NoDestructor<OrtEnv> env;
  out = env.get();
  const absl::MutexLock lock(out->mutex);
  if (out->references++ == 0) out->settings = std::move(settings);
  return absl::OkStatus();
}

absl::Status CreateEnv(int32_t level, const char* id, OrtEnv*& out) {
  return Acquire(nullptr, nullptr, level, id, nullptr, out);
}

absl::Status CreateEnvWithCustomLogger(OrtLoggingFunction function,
                                       void* parameter, int32_t level,
                                       const char* id, OrtEnv*& out) {
  return Acquire(function, parameter, level, id, nullptr, out);
}

absl::Status CreateEnvWithGlobalThreadPools(
    int32_t level, const char* id, const OrtThreadingOptions* threading,
    OrtEnv*& out) {
  return Acquire(nullptr, nullptr, level, id, threading, out);
}

absl::Status CreateEnvWithOptions(const OrtEnvCreationOptions& options,
                                  OrtEnv*& out) {
  if (options.log_id == nullptr) return Invalid("the log id must not be null");
  return Acquire(options.custom_logging_function, options.custom_logging_param,
                 options.logging_severity_level, options.log_id,
                 options.threading_options, out);
}

void ReleaseEnv(OrtEnv& env) {
  const absl::MutexLock lock(env.mutex);
  if (env.references > 0 && --env.references == 0) env.settings = {};
}

absl::Status UpdateEnvWithCustomLogLevel(OrtEnv& env, int32_t level) {
  const absl::MutexLock lock(env.mutex);
  ABSL_ASSIGN_OR_RETURN(env.settings.logger.level, ToLoggingLevel(level));
  return absl::OkStatus();
}

absl::Status SetGlobalSpinControl(OrtThreadingOptions&, int allow) {
  return CheckEnum("allow_spinning", allow, 0, 1);
}

absl::Status SetGlobalIntraOpThreadAffinity(OrtThreadingOptions&,
                                            std::string_view affinity) {
  return affinity.empty() ? Invalid("the affinity string is empty")
                          : absl::OkStatus();
}

absl::Status Logger_LogMessage(const OrtLogger& logger, int32_t severity,
                               const char* message, const char* file, int line,
                               const char* function) {
  ABSL_ASSIGN_OR_RETURN(const OrtLoggingLevel level, ToLoggingLevel(severity));
  if (message == nullptr) return Invalid("the message must not be null");
  logger.Log(level, message, file != nullptr ? file : "", line,
             function != nullptr ? function : "");
  return absl::OkStatus();
}

void FillThreadingSlots(ApiTable& api) {
  ORTOLAN_SLOT_AS(api, CreateThreadingOptions, [](OrtThreadingOptions*& out) {
    out = new OrtThreadingOptions;
  });
  ORTOLAN_RELEASE_SLOT(api, ThreadingOptions);
  ORTOLAN_SLOT_AS(api, SetGlobalIntraOpNumThreads,
                  [](OrtThreadingOptions& options, int threads) {
                    options.threads = threads;
                  });
  ORTOLAN_SLOT_AS(
      api, SetGlobalDenormalAsZero,
      [](OrtThreadingOptions& options) { options.denormals_as_zero = true; });

  // The process has one pool, which manages its own threads.
  ORTOLAN_SLOT(api, SetGlobalSpinControl);
  ORTOLAN_SLOT(api, SetGlobalIntraOpThreadAffinity);
  ORTOLAN_IGNORED_SLOT(api, SetGlobalInterOpNumThreads);
  ORTOLAN_IGNORED_SLOT(api, SetGlobalCustomCreateThreadFn);
  ORTOLAN_IGNORED_SLOT(api, SetGlobalCustomThreadCreationOptions);
  ORTOLAN_IGNORED_SLOT(api, SetGlobalCustomJoinThreadFn);
  ORTOLAN_IGNORED_SLOT(api, SetPerSessionThreadPoolCallbacks);
}

}  // namespace

void FillEnvironmentSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateEnv);
  ORTOLAN_SLOT(api, CreateEnvWithCustomLogger);
  ORTOLAN_SLOT(api, CreateEnvWithGlobalThreadPools);
  ORTOLAN_SLOT_AS(api, CreateEnvWithCustomLoggerAndGlobalThreadPools, Acquire);
  ORTOLAN_SLOT(api, CreateEnvWithOptions);
  ORTOLAN_SLOT(api, ReleaseEnv);
  ORTOLAN_SLOT(api, UpdateEnvWithCustomLogLevel);
  ORTOLAN_SLOT(api, Logger_LogMessage);
  ORTOLAN_SLOT_AS(api, Logger_GetLoggingSeverityLevel,
                  [](const OrtLogger& logger, OrtLoggingLevel& out) {
                    out = logger.level;
                  });

  // Ortolan has no telemetry.
  ORTOLAN_IGNORED_SLOT(api, EnableTelemetryEvents);
  ORTOLAN_IGNORED_SLOT(api, DisableTelemetryEvents);
  ORTOLAN_IGNORED_SLOT(api, SetLanguageProjection);
  FillThreadingSlots(api);
}

}  // namespace ortolan::capi
