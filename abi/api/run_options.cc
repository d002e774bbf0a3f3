#include "abi/api/run_options.h"

#include <string_view>

#include "abi/api/arguments.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"

namespace ortolan::capi {
namespace {

absl::Status AddRunConfigEntry(OrtRunOptions& options, std::string_view key,
                               std::string_view value) {
  return AddConfigEntry(options.config, key, value);
}

const char* GetRunConfigEntry(const OrtRunOptions& options,
                              std::string_view key) {
  const auto entry = options.config.find(key);
  return entry != options.config.end() ? entry->second.c_str() : nullptr;
}

}  // namespace

void FillRunOptionSlots(ApiTable& api) {
  using Options = OrtRunOptions&;
  using ConstOptions = const OrtRunOptions&;
  ORTOLAN_SLOT_AS(api, CreateRunOptions,
                  [](OrtRunOptions*& out) { out = new OrtRunOptions; });
  ORTOLAN_RELEASE_SLOT(api, RunOptions);
  ORTOLAN_SLOT(api, AddRunConfigEntry);
  ORTOLAN_SLOT(api, GetRunConfigEntry);
  ORTOLAN_SLOT_AS(
      api, RunOptionsSetRunLogVerbosityLevel,
      [](Options options, int level) { options.log_verbosity = level; });
  ORTOLAN_SLOT_AS(
      api, RunOptionsGetRunLogVerbosityLevel,
      [](ConstOptions options, int& out) { out = options.log_verbosity; });
  ORTOLAN_SLOT_AS(
      api, RunOptionsSetRunLogSeverityLevel,
      [](Options options, int level) { options.log_level = level; });
  ORTOLAN_SLOT_AS(
      api, RunOptionsGetRunLogSeverityLevel,
      [](ConstOptions options, int& out) { out = options.log_level; });
  ORTOLAN_SLOT_AS(api, RunOptionsSetRunTag,
                  [](Options options, const char* tag) {
                    options.tag = tag != nullptr ? tag : "";
                  });
  ORTOLAN_SLOT_AS(api, RunOptionsGetRunTag,
                  [](ConstOptions options, const char*& out) {
                    out = options.tag.c_str();
                  });
  ORTOLAN_SLOT_AS(api, RunOptionsSetTerminate,
                  [](Options options) { options.terminate = true; });
  ORTOLAN_SLOT_AS(api, RunOptionsUnsetTerminate,
                  [](Options options) { options.terminate = false; });
  ORTOLAN_SLOT_AS(api, RunOptionsEnableProfiling,
                  [](Options options, std::string_view prefix) {
                    options.profile_prefix = prefix;
                  });
  ORTOLAN_SLOT_AS(api, RunOptionsDisableProfiling,
                  [](Options options) { options.profile_prefix.reset(); });
}

}  // namespace ortolan::capi
