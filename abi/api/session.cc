#include "abi/api/session.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "abi/api/devices.h"
#include "abi/api/environment.h"
#include "abi/api/topics.h"
#include "abi/host/domain.h"
#include "abi/objects/allocator.h"
#include "abi/objects/session_options.h"
#include "abi/objects/slot.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "backends/builtin_backends.h"
#include "runtime/base/status.h"
#include "runtime/import/load_model.h"
#include "runtime/session/save_optimized.h"
#include "runtime/session/setup.h"

// Each session packs its own weights.
struct OrtPrepackedWeightsContainer {};

OrtSession::~OrtSession() {
  async_runs.reset();
  if (!tracing) return;
  const absl::Status status =
      ortolan::CatchExceptions([&] { return trace->Finish().status(); });
  if (!status.ok())
    logger.Log(ORT_LOGGING_LEVEL_ERROR, std::string(status.message()));
}

namespace ortolan::capi {
namespace {

// A file if `path` is set.
struct ModelSource {
  const char* path = nullptr;
  std::string_view bytes;
};

std::string_view ConfigEntry(const OrtSessionOptions& options,
                             std::string_view key) {
  const auto entry = options.config.find(key);
  return entry != options.config.end() ? std::string_view(entry->second) : "";
}

OrtLogger SessionLogger(OrtLogger logger, const OrtSessionOptions& options) {
  if (!options.log_id.empty()) logger.id = options.log_id;
  logger.level = options.log_level.value_or(logger.level);
  if (options.log_function != nullptr) {
    logger.function = options.log_function;
    logger.parameter = options.log_parameter;
  }
  return logger;
}

absl::Status RefuseOrtFormat(const OrtSessionOptions& options,
                             const ModelSource& source) {
  const auto is_ort = [&](std::string_view key, std::string_view path) {
    const std::string_view format = ConfigEntry(options, key);
    return format.empty() ? absl::EndsWithIgnoreCase(path, ".ort")
                          : format == "ORT";
  };
  const bool has_ort_header =
      source.bytes.size() >= 8 && source.bytes.substr(4, 4) == "ORTM";
  if (has_ort_header ||
      is_ort("session.load_model_format",
             source.path != nullptr ? source.path : "") ||
      (!options.optimized_model_path.empty() &&
       is_ort("session.save_model_format", options.optimized_model_path))) {
    return Unsupported(
        "CreateSession: Ortolan reads and writes ONNX files, not the .ort "
        "format");
  }
  return absl::OkStatus();
}

absl::StatusOr<SessionOptions> RuntimeOptions(const OrtEnv::Settings& env,
                                              const OrtSessionOptions& options,
                                              OrtSession& session) {
  SessionOptions runtime = options.runtime;
  if (options.use_global_threads) {
    if (!env.global_threads) {
      return OrtError(ORT_FAIL,
                      "a session without threads of its own needs an "
                      "environment with global thread pools");
    }
    runtime.threads = env.global_threads->threads;
    runtime.denormals_as_zero = env.global_threads->denormals_as_zero;
  }
  runtime.load.threads = ThreadCount(runtime);
  for (const auto& [key, value] : options.config) {
    ABSL_RETURN_IF_ERROR(runtime.SetConfigEntry(key, value));
  }
  // Later, a wrong backend or precision would count as a fault of the model.
  ABSL_RETURN_IF_ERROR(MakeBackends(BuiltinBackends(), runtime).status());
  size_t limit = 0;
  if (!absl::SimpleAtoi(ConfigEntry(options, "ortolan.memory_limit"), &limit))
    limit = SIZE_MAX;
  runtime.memory = session.memory = std::make_shared<SessionMemory>(limit);

  for (const auto& [name, value] : options.external_initializers) {
    ABSL_ASSIGN_OR_RETURN(const Value tensor, value.ToRuntime());
    runtime.load.initializers[name] = tensor.tensor();
  }
  for (const auto& [name, value] : options.initializers) {
    ABSL_ASSIGN_OR_RETURN(const Value tensor, value.ToRuntime());
    runtime.load.initializers[name] = tensor.tensor();
  }
  ABSL_RETURN_IF_ERROR(AddCustomOps(options, session.logger, runtime));
  return runtime;
}

// Unlike AddInitializer, these are meant for one model, so a stray name is a
// mistake.
absl::Status CheckExternalInitializers(const OrtSessionOptions& options,
                                       const GraphSpec& graph) {
  absl::flat_hash_set<std::string_view> names;
  for (const NamedTensor& initializer : graph.initializers)
    names.insert(initializer.name);
  for (const auto& [name, value] : options.external_initializers) {
    if (!names.contains(name))
      return OrtError(ORT_FAIL, absl::StrCat("the model has no initializer \"",
                                             name, "\" to replace"));
  }
  return absl::OkStatus();
}

// There is only the CPU, but the client may refuse it.
absl::Status AskForDevice(const OrtSessionOptions& options,
                          const ModelMetadata& metadata) {
  const OrtKeyValuePairs properties(
      StringMap(metadata.properties.begin(), metadata.properties.end()));
  const OrtKeyValuePairs runtime_properties;
  const OrtEpDevice* offered = &CpuDevice();
  const OrtEpDevice* selected[8] = {};
  size_t count = 0;
  return ConsumeOrtStatus(options.select_device(
      &offered, 1, &properties, &runtime_properties, selected,
      std::size(selected), &count, options.select_device_state));
}

OrtSession::Assignment AssignNodes(const GraphSpec& graph) {
  OrtSession::Assignment assignment;
  for (const NodeSpec& node : graph.nodes) {
    if (node.op_type == "Constant") continue;
    auto subgraph = std::make_unique<OrtEpAssignedSubgraph>();
    subgraph->node = {node.name, node.domain, node.op_type};
    assignment.pointers.push_back(subgraph.get());
    assignment.subgraphs.push_back(std::move(subgraph));
  }
  return assignment;
}

absl::Status SaveOptimized(const ModelSpec& model,
                           const OrtSessionOptions& options,
                           const SessionOptions& runtime) {
  SaveOptions save;
  for (const auto& [key, value] : options.config) {
    ABSL_RETURN_IF_ERROR(save.SetConfigEntry(key, value));
  }
  return SaveOptimizedModel(model, BuiltinBackends(), runtime,
                            options.optimized_model_path, save);
}

absl::Status CheckNotCancelled(const OrtSessionOptions& options) {
  return *options.cancel_load
             ? OrtError(ORT_MODEL_LOAD_CANCELED, "loading was cancelled")
             : absl::OkStatus();
}

// At this stage what is invalid is the model, and not an argument.
absl::Status BlameModel(absl::Status status) {
  return absl::IsInvalidArgument(status) && !HasOrtCode(status)
             ? WithOrtCode(ORT_INVALID_GRAPH, std::move(status))
             : status;
}

absl::Status Load(const ModelSource& source, const OrtSessionOptions& options,
                  const SessionOptions& runtime, OrtSession& session) {
  const MemoryScope scope(&runtime.memory);
  int64_t start = ChromeTrace::Now();
  ABSL_RETURN_IF_ERROR(CheckNotCancelled(options));
  ABSL_ASSIGN_OR_RETURN(ModelSpec model,
                        source.path != nullptr
                            ? LoadModelFile(source.path, runtime.load)
                            : LoadModelBytes(source.bytes, runtime.load));
  if (session.trace)
    session.trace->AddSessionEvent(
        source.path != nullptr ? "model_loading_uri" : "model_loading_array",
        start);

  start = ChromeTrace::Now();
  ABSL_RETURN_IF_ERROR(CheckNotCancelled(options));
  ABSL_RETURN_IF_ERROR(CheckExternalInitializers(options, model.graph));
  if (options.select_device != nullptr)
    ABSL_RETURN_IF_ERROR(AskForDevice(options, model.metadata));
  if (ConfigEntry(options, "session.record_ep_graph_assignment_info") == "1")
    session.assignment = AssignNodes(model.graph);
  if (!options.optimized_model_path.empty())
    ABSL_RETURN_IF_ERROR(SaveOptimized(model, options, runtime));
  ABSL_ASSIGN_OR_RETURN(
      session.model,
      Session::FromSpec(std::move(model), BuiltinBackends(), runtime));
  if (session.trace)
    session.trace->AddSessionEvent("session_initialization", start);
  return CheckNotCancelled(options);
}

void LogPlacements(const OrtSession& session) {
  const Session& model = *session.model;
  session.logger.Log(ORT_LOGGING_LEVEL_INFO,
                     absl::StrCat("Session ready: backend ", model.backend(),
                                  ", threads ", model.threads()));
  if (session.logger.level > ORT_LOGGING_LEVEL_VERBOSE) return;
  for (const Placement& placement : model.placements()) {
    if (placement.backend.empty()) continue;
    session.logger.Log(
        ORT_LOGGING_LEVEL_VERBOSE,
        absl::StrCat("node \"", placement.node, "\" (", placement.op_type,
                     ") runs on ", placement.backend));
  }
}

absl::Status Create(const OrtEnv& env, const ModelSource& source,
                    const OrtSessionOptions* given, OrtSession*& out) {
  out = nullptr;
  const OrtSessionOptions defaults;
  const OrtSessionOptions& options = given != nullptr ? *given : defaults;
  ABSL_RETURN_IF_ERROR(RefuseOrtFormat(options, source));

  const OrtEnv::Settings settings = env.CurrentSettings();
  auto session = std::make_unique<OrtSession>();
  session->logger = SessionLogger(settings.logger, options);
  session->device = options.device;
  if (options.profile_prefix) session->trace.emplace(*options.profile_prefix);
  ABSL_ASSIGN_OR_RETURN(const SessionOptions runtime,
                        RuntimeOptions(settings, options, *session));
  ABSL_RETURN_IF_ERROR(BlameModel(Load(source, options, runtime, *session)));
  LogPlacements(*session);
  session->tracing = session->trace.has_value();
  out = session.release();
  return absl::OkStatus();
}

absl::Status CreateSession(const OrtEnv& env, const char& path,
                           const OrtSessionOptions* options, OrtSession*& out) {
  return Create(env, {.path = &path}, options, out);
}

absl::Status CreateSessionFromArray(const OrtEnv& env, const void* data,
                                    size_t size,
                                    const OrtSessionOptions* options,
                                    OrtSession*& out) {
  if (data == nullptr || size == 0)
    return Invalid("the model's bytes are null or empty");
  return Create(env, {.bytes = {static_cast<const char*>(data), size}}, options,
                out);
}

absl::Status CreateSessionWithPrepackedWeightsContainer(
    const OrtEnv& env, const char& path, const OrtSessionOptions* options,
    OrtPrepackedWeightsContainer*, OrtSession*& out) {
  return CreateSession(env, path, options, out);
}

absl::Status CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv& env, const void* data, size_t size,
    const OrtSessionOptions* options, OrtPrepackedWeightsContainer*,
    OrtSession*& out) {
  return CreateSessionFromArray(env, data, size, options, out);
}

// The name is empty if there is no profile to end.
absl::Status SessionEndProfiling(OrtSession& session, OrtAllocator& allocator,
                                 char*& out) {
  std::string path;
  if (session.tracing.exchange(false)) {
    ABSL_ASSIGN_OR_RETURN(path, session.trace->Finish());
  }
  return CopyString(path, allocator, out);
}

void SessionGetProfilingStartTimeNs(const OrtSession& session, uint64_t& out) {
  out = session.trace ? session.trace->start_time_ns() : 0;
}

}  // namespace

void FillSessionSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, CreateSession);
  ORTOLAN_SLOT(api, CreateSessionFromArray);
  ORTOLAN_SLOT(api, CreateSessionWithPrepackedWeightsContainer);
  ORTOLAN_SLOT(api, CreateSessionFromArrayWithPrepackedWeightsContainer);
  ORTOLAN_RELEASE_SLOT(api, Session);
  ORTOLAN_SLOT_AS(api, CreatePrepackedWeightsContainer,
                  [](OrtPrepackedWeightsContainer*& out) {
                    out = new OrtPrepackedWeightsContainer;
                  });
  ORTOLAN_RELEASE_SLOT(api, PrepackedWeightsContainer);
  ORTOLAN_SLOT(api, SessionEndProfiling);
  ORTOLAN_SLOT(api, SessionGetProfilingStartTimeNs);
}

}  // namespace ortolan::capi
