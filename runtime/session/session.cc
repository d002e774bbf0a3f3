#include "runtime/session/session.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "runtime/base/float_mode.h"
#include "runtime/base/weight_heap.h"
#include "runtime/exec/executor.h"
#include "runtime/import/build_graph.h"
#include "runtime/passes/optimize.h"
#include "runtime/session/boundary.h"
#include "runtime/session/in_place.h"
#include "runtime/session/setup.h"

namespace ortolan {
namespace {

using NameIndex = absl::flat_hash_map<std::string, int>;

NameIndex IndexNames(const std::vector<ValueSpec>& values) {
  NameIndex index;
  for (int i = 0; i < std::ssize(values); ++i) index.emplace(values[i].name, i);
  return index;
}

absl::StatusOr<int> FindName(std::string_view role, std::string_view name,
                             const NameIndex& index,
                             const std::vector<ValueSpec>& values) {
  if (const auto found = index.find(name); found != index.end())
    return found->second;
  const auto append = [](std::string* out, const ValueSpec& value) {
    absl::StrAppend(out, "\"", value.name, "\"");
  };
  return Invalid("the model has no ", role, " \"", name, "\"; its ", role,
                 "s are ", absl::StrJoin(values, ", ", append));
}

template <typename Load>
absl::StatusOr<Session> LoadAndCreate(const BackendRegistry& backends,
                                      const SessionOptions& options,
                                      Load load) {
  const MemoryScope memory(&options.memory);
  const WeightScope weights;
  LoadOptions load_options = options.load;
  load_options.threads = ThreadCount(options);
  ABSL_ASSIGN_OR_RETURN(ModelSpec model, load(load_options));
  return Session::FromSpec(std::move(model), backends, options);
}

}  // namespace

// Each member outlives those after it, which may refer to it.
struct Session::State {
  absl::Status Run(absl::Span<const Value* const> given,
                   absl::Span<Value> delivered,
                   const RunOptions& options) const;

  OpRegistry ops;
  std::shared_ptr<MemoryBudget> memory;
  bool denormals_as_zero = false;
  std::string backend;
  std::optional<BackendChain> backends;
  std::optional<Executor> executor;

  std::vector<ValueSpec> inputs;
  std::vector<ValueSpec> overridable_initializers;
  std::vector<ValueSpec> outputs;
  ModelMetadata metadata;
  // Both kinds of input, and what each is if it is not fed.
  std::vector<ValueSpec> feeds;
  std::vector<Value> defaults;
  std::vector<int> in_place;
  NameIndex feed_index;
  NameIndex output_index;
};

absl::Status Session::State::Run(absl::Span<const Value* const> given,
                                 absl::Span<Value> delivered,
                                 const RunOptions& options) const {
  if (given.size() > feeds.size() || delivered.size() != outputs.size()) {
    return Invalid("the model has ", feeds.size(), " inputs and ",
                   outputs.size(), " outputs, not ", given.size(), " and ",
                   delivered.size());
  }
  absl::InlinedVector<const Value*, 8> arguments(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Value* value = i < given.size() ? given[i] : nullptr;
    if (value != nullptr || defaults[i].is_none())
      ABSL_RETURN_IF_ERROR(CheckInput(feeds[i], value));
    arguments[i] = value != nullptr ? value : &defaults[i];
  }

  const MemoryScope memory_scope(&memory);
  const ScopedDenormalsAsZero float_mode(denormals_as_zero);
  const bool overlap = AnyOverlap(arguments, delivered, in_place);
  absl::InlinedVector<Value, 4> results(outputs.size());
  RunState state(options);
  ABSL_RETURN_IF_ERROR(executor->Run(arguments,
                                     overlap ? absl::Span<Value>() : delivered,
                                     absl::MakeSpan(results), state));

  for (size_t i = 0; i < results.size(); ++i) {
    if (overlap || !delivered[i].is_tensor())
      ABSL_RETURN_IF_ERROR(Unshare(results[i]));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (delivered[i].is_tensor()) {
      ABSL_RETURN_IF_ERROR(
          CopyInto(outputs[i].name, results[i], delivered[i].tensor()));
    } else {
      delivered[i] = std::move(results[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Session> Session::FromFile(const std::string& path,
                                          const BackendRegistry& backends,
                                          const SessionOptions& options) {
  return LoadAndCreate(backends, options, [&](const LoadOptions& load) {
    return LoadModelFile(path, load);
  });
}

absl::StatusOr<Session> Session::FromBytes(std::string_view bytes,
                                           const BackendRegistry& backends,
                                           const SessionOptions& options) {
  return LoadAndCreate(backends, options, [&](const LoadOptions& load) {
    return LoadModelBytes(bytes, load);
  });
}

absl::StatusOr<Session> Session::FromSpec(ModelSpec model,
                                          const BackendRegistry& backends,
                                          const SessionOptions& options) {
  return CatchExceptions([&]() -> absl::StatusOr<Session> {
    const MemoryScope memory(&options.memory);
    const WeightScope weights;
    const ScopedDenormalsAsZero float_mode(options.denormals_as_zero);
    auto state = std::make_unique<State>();
    state->memory = options.memory;
    state->denormals_as_zero = options.denormals_as_zero;
    state->backend = BackendName(options);
    state->ops = SessionOps(options);
    ABSL_ASSIGN_OR_RETURN(BackendChain chain, MakeBackends(backends, options));
    state->backends.emplace(std::move(chain));

    FixDimensions(options, model.graph);
    ABSL_ASSIGN_OR_RETURN(BuiltModel built,
                          BuildGraph(std::move(model), state->ops));
    ABSL_RETURN_IF_ERROR(
        Optimize(built.graph, *state->backends, options.optimization));
    ABSL_ASSIGN_OR_RETURN(
        Program program,
        CompileProgram(std::move(built.graph), *state->backends));
    state->in_place = InPlaceInputs(program);
    state->executor.emplace(std::move(program));

    state->inputs = std::move(built.inputs);
    state->overridable_initializers = std::move(built.overridable_initializers);
    state->outputs = std::move(built.outputs);
    state->metadata = std::move(built.metadata);
    state->feeds = state->inputs;
    absl::c_copy(state->overridable_initializers,
                 std::back_inserter(state->feeds));
    state->defaults.resize(state->inputs.size());
    absl::c_move(built.defaults, std::back_inserter(state->defaults));
    state->feed_index = IndexNames(state->feeds);
    state->output_index = IndexNames(state->outputs);
    return Session(std::move(state));
  });
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<ValueSpec>& Session::inputs() const { return state_->inputs; }
const std::vector<ValueSpec>& Session::overridable_initializers() const {
  return state_->overridable_initializers;
}
const std::vector<ValueSpec>& Session::outputs() const {
  return state_->outputs;
}
const ModelMetadata& Session::metadata() const { return state_->metadata; }
const std::string& Session::backend() const { return state_->backend; }
int Session::threads() const { return state_->backends->options().threads; }

std::vector<Placement> Session::placements() const {
  std::vector<Placement> placements;
  state_->executor->AppendPlacements(placements);
  return placements;
}

absl::StatusOr<int> Session::InputIndex(std::string_view name) const {
  return FindName("input", name, state_->feed_index, state_->inputs);
}

absl::StatusOr<int> Session::OutputIndex(std::string_view name) const {
  return FindName("output", name, state_->output_index, state_->outputs);
}

absl::StatusOr<std::vector<Value>> Session::Run(
    absl::Span<const NamedValue> inputs, const RunOptions& options) const {
  absl::InlinedVector<const Value*, 8> positions(state_->feeds.size());
  for (const NamedValue& input : inputs) {
    ABSL_ASSIGN_OR_RETURN(const int index, InputIndex(input.name));
    if (std::exchange(positions[index], &input.value) != nullptr)
      return Invalid("input \"", input.name, "\" is given twice");
  }
  std::vector<Value> outputs(state_->outputs.size());
  ABSL_RETURN_IF_ERROR(RunInto(positions, absl::MakeSpan(outputs), options));
  return outputs;
}

absl::Status Session::RunInto(absl::Span<const Value* const> inputs,
                              absl::Span<Value> outputs,
                              const RunOptions& options) const {
  return CatchExceptions([&] { return state_->Run(inputs, outputs, options); });
}

}  // namespace ortolan
