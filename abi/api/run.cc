#include "abi/api/run.h"

#include <forward_list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "abi/api/arguments.h"
#include "abi/api/table.h"
#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "absl/container/fixed_array.h"
#include "runtime/base/status.h"
#include "runtime/exec/chrome_trace.h"

namespace ortolan::capi {
namespace {

constexpr size_t kInlineValues = 8;

// The client's inputs, in the session's order and the runtime's layout.
class Feeds {
 public:
  explicit Feeds(const Session& model)
      : model_(model),
        values_(model.inputs().size() + model.overridable_initializers().size(),
                nullptr) {}

  absl::Status Add(const char* name, const OrtValue& input) {
    ABSL_ASSIGN_OR_RETURN(const int index, model_.InputIndex(name));
    const Value* value = input.InPlace();
    if (value == nullptr || input.element_type() == DataType::kBool) {
      ABSL_ASSIGN_OR_RETURN(Value converted, input.ToRuntime());
      value = &converted_.emplace_front(std::move(converted));
    }
    values_[index] = value;
    return absl::OkStatus();
  }

  absl::Span<const Value* const> values() const { return values_; }

  bool complete() const {
    for (size_t i = 0; i < model_.inputs().size(); ++i) {
      if (values_[i] == nullptr && !model_.inputs()[i].type.optional)
        return false;
    }
    return true;
  }

 private:
  const Session& model_;
  absl::FixedArray<const Value*, kInlineValues> values_;
  std::forward_list<Value> converted_;
};

// Gives the client `result`, unless it is in `output` already.
absl::Status Deliver(const char* name, Value result, OrtValue& output) {
  if (!output.is_tensor()) {
    ABSL_ASSIGN_OR_RETURN(output, OrtValue::FromRuntime(std::move(result)));
    return absl::OkStatus();
  }
  const Tensor& tensor = result.tensor();
  if (tensor.type() != output.element_type() ||
      tensor.shape() != output.shape()) {
    return Invalid("output \"", name, "\" is ", result.type(), " ",
                   ShapeString(tensor.shape()),
                   ", but the value given for it is ", output.type(), " ",
                   ShapeString(output.shape()));
  }
  if (tensor.data() != output.data()) output.CopyFrom(tensor);
  return absl::OkStatus();
}

absl::Status RunTraced(OrtSession& session, const OrtRunOptions* options,
                       absl::Span<const Value* const> inputs,
                       absl::Span<Value> outputs, RunOptions& runtime) {
  std::optional<ChromeTrace> own_trace;
  if (!session.tracing && options != nullptr && options->profile_prefix)
    own_trace.emplace(*options->profile_prefix);
  std::vector<StepTiming> steps;
  runtime.profile = &steps;
  const int64_t start = ChromeTrace::Now();
  absl::Status status = session.model->RunInto(inputs, outputs, runtime);
  (own_trace ? *own_trace : *session.trace).AddRun(start, steps);
  if (own_trace) status.Update(own_trace->Finish().status());
  return status;
}

absl::Status RunModel(OrtSession& session, const OrtRunOptions* options,
                      absl::Span<const Value* const> inputs,
                      absl::Span<Value> outputs) {
  RunOptions runtime;
  if (options != nullptr) runtime.terminate = &options->terminate;
  if (session.tracing || (options != nullptr && options->profile_prefix))
      [[unlikely]] {
    return RunTraced(session, options, inputs, outputs, runtime);
  }
  return session.model->RunInto(inputs, outputs, runtime);
}

absl::Status CheckArguments(const char* const* input_names,
                            const OrtValue* const* inputs, size_t input_count,
                            const char* const* output_names,
                            size_t output_count, OrtValue** outputs) {
  if (output_count == 0)
    return Invalid("at least one output must be asked for");
  ABSL_RETURN_IF_ERROR(CheckPointers("input names", input_names, input_count));
  ABSL_RETURN_IF_ERROR(CheckPointers("inputs", inputs, input_count));
  ABSL_RETURN_IF_ERROR(
      CheckPointers("output names", output_names, output_count));
  return CheckArray("outputs", outputs, output_count);
}

// The client's arrays and run options live until its callback has been called.
absl::Status RunAsync(OrtSession& session, const OrtRunOptions* options,
                      const char* const* input_names,
                      const OrtValue* const* inputs, size_t input_count,
                      const char* const* output_names, size_t output_count,
                      OrtValue** outputs, RunAsyncCallbackFn callback,
                      void* user_data) {
  if (callback == nullptr) return Invalid("the callback must not be null");
  session.async_runs->Add(
      [=, &session] {
        OrtStatus* status =
            ApiBase()
                .GetApi(kApiVersion)
                ->Run(&session, options, input_names, inputs, input_count,
                      output_names, output_count, outputs);
        callback(user_data, outputs, status == nullptr ? output_count : 0,
                 status);
      },
      session.model->threads());
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(OrtSession& session, const OrtRunOptions* options,
                 const char* const* input_names, const OrtValue* const* inputs,
                 size_t input_count, const char* const* output_names,
                 size_t output_count, OrtValue** outputs) {
  ABSL_RETURN_IF_ERROR(CheckArguments(input_names, inputs, input_count,
                                      output_names, output_count, outputs));
  const Session& model = *session.model;
  Feeds feeds(model);
  for (size_t i = 0; i < input_count; ++i)
    ABSL_RETURN_IF_ERROR(feeds.Add(input_names[i], *inputs[i]));

  absl::FixedArray<Value, kInlineValues> results(model.outputs().size());
  absl::FixedArray<int, kInlineValues> uses(results.size(), 0);
  absl::FixedArray<int, kInlineValues> indices(output_count);
  for (size_t i = 0; i < output_count; ++i) {
    ABSL_ASSIGN_OR_RETURN(indices[i], model.OutputIndex(output_names[i]));
    ++uses[indices[i]];
    if (outputs[i] != nullptr && outputs[i]->is_tensor() &&
        outputs[i]->InPlace() != nullptr)
      results[indices[i]] = *outputs[i]->InPlace();
  }

  if (absl::Status status =
          RunModel(session, options, feeds.values(), absl::MakeSpan(results));
      !status.ok()) {
    // ONNX Runtime does not count a missing input as an invalid argument.
    return feeds.complete() ? status : WithOrtCode(ORT_FAIL, std::move(status));
  }

  absl::FixedArray<std::unique_ptr<OrtValue>, kInlineValues> created(
      output_count);
  for (size_t i = 0; i < output_count; ++i) {
    if (outputs[i] == nullptr) created[i] = std::make_unique<OrtValue>();
    Value& result = results[indices[i]];
    // Each use of a repeated name gets memory of its own.
    ABSL_ASSIGN_OR_RETURN(
        Value own, uses[indices[i]] > 1 ? result.Clone() : std::move(result));
    ABSL_RETURN_IF_ERROR(Deliver(output_names[i], std::move(own),
                                 created[i] ? *created[i] : *outputs[i]));
  }
  for (size_t i = 0; i < output_count; ++i) {
    if (created[i]) outputs[i] = created[i].release();
  }
  return absl::OkStatus();
}

void FillRunSlots(ApiTable& api) {
  ORTOLAN_SLOT(api, Run);
  ORTOLAN_SLOT(api, RunAsync);
}

}  // namespace ortolan::capi
