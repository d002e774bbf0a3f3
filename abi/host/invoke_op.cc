// CreateOp and InvokeOp: standard operators, called from a plugin's kernel.

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abi/host/kernel_context.h"
#include "abi/host/kernel_info.h"
#include "abi/host/node_session.h"
#include "abi/host/slots.h"
#include "abi/objects/slot.h"
#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "runtime/base/fork_guard.h"
#include "runtime/base/status.h"
#include "runtime/import/schemas.h"
#include "runtime/ops/builtin_ops.h"

struct OrtOp {
  // Which optional arguments are present shows only at a call, so each pattern
  // of arguments gets a session on its first use.
  absl::StatusOr<const ortolan::Session*> SessionFor(
      const ortolan::NodeArguments& arguments) const {
    if (const ortolan::Session* session = Find(arguments)) return session;
    ABSL_ASSIGN_OR_RETURN(
        ortolan::Session session,
        MakeNodeSession(node, opset, arguments, host->options));
    const ortolan::ForkGuard no_fork;
    const absl::MutexLock lock(mutex);
    return &sessions.emplace_back(arguments, std::move(session)).second;
  }

  const ortolan::Session* Find(const ortolan::NodeArguments& arguments) const {
    const ortolan::ForkGuard no_fork;
    const absl::MutexLock lock(mutex);
    for (const auto& [known, session] : sessions) {
      if (known == arguments) return &session;
    }
    return nullptr;
  }

  std::shared_ptr<const ortolan::HostSession> host;
  ortolan::NodeSpec node;
  int opset = 0;
  int input_count = 0;
  int output_count = 0;

  mutable absl::Mutex mutex;
  mutable std::list<std::pair<ortolan::NodeArguments, ortolan::Session>>
      sessions ABSL_GUARDED_BY(mutex);
};

namespace ortolan {
namespace {

// The type constraints are not needed: the arguments of a call have types.
absl::Status CreateOp(const OrtKernelInfo& info, std::string_view name,
                      std::string_view domain, int version,
                      const char** /*constraint_names*/,
                      const ONNXTensorElementDataType* /*constraint_types*/,
                      int /*constraint_count*/,
                      const OrtOpAttr* const* attributes, int attribute_count,
                      int input_count, int output_count, OrtOp*& out) {
  if (version < 1 || attribute_count < 0 || input_count < 0 ||
      output_count < 0) {
    return Invalid(
        "CreateOp needs a positive version, and counts that are not negative");
  }
  NodeSpec node{
      .name = info.name,
      .domain = std::string(domain == "ai.onnx" ? kOnnxDomain : domain),
      .op_type = std::string(name)};
  if (BuiltinOps().Find(node.domain, name) == nullptr &&
      !StandardSignature(node.domain, node.op_type, version)) {
    return Invalid("CreateOp knows no operator \"", name, "\" in domain \"",
                   domain, "\" at opset ", version);
  }
  for (int i = 0; i < attribute_count; ++i) {
    if (attributes == nullptr || attributes[i] == nullptr)
      return Invalid("attribute ", i, " is null");
    node.attributes[attributes[i]->name] = attributes[i]->value;
  }
  out = new OrtOp{info.session, std::move(node), version, input_count,
                  output_count};
  return absl::OkStatus();
}

// An output that the runtime cannot write in place goes through a copy.
absl::Status Deliver(Value result, OrtValue& output) {
  if (!output.is_tensor()) {
    ABSL_ASSIGN_OR_RETURN(output, OrtValue::FromRuntime(std::move(result)));
  } else if (output.InPlace() == nullptr) {
    if (result.type() != output.type() ||
        result.tensor().shape() != output.shape()) {
      return Invalid("an output is ", output.type(), " ",
                     ShapeString(output.shape()), ", but the operator gives ",
                     result.type(), " ", ShapeString(result.tensor().shape()));
    }
    output.CopyFrom(result.tensor());
  }
  return absl::OkStatus();
}

absl::Status InvokeOp(const OrtKernelContext&, const OrtOp& op,
                      const OrtValue* const* inputs, int input_count,
                      OrtValue* const* outputs, int output_count) {
  if (input_count != op.input_count || output_count != op.output_count) {
    return Invalid("InvokeOp got ", input_count, " inputs and ", output_count,
                   " outputs, but ", op.node.op_type, " was created with ",
                   op.input_count, " and ", op.output_count);
  }
  if ((inputs == nullptr && input_count > 0) ||
      (outputs == nullptr && output_count > 0))
    return Invalid("InvokeOp's inputs or outputs are null");

  NodeArguments arguments;
  std::vector<Value> values(input_count);
  std::vector<const Value*> feeds;
  for (int i = 0; i < input_count; ++i) {
    if (inputs[i] != nullptr) {
      ABSL_ASSIGN_OR_RETURN(values[i], inputs[i]->ToRuntime());
    }
    arguments.inputs.push_back(values[i].type());
    if (!values[i].is_none()) feeds.push_back(&values[i]);
  }
  std::vector<Value> results;
  for (int i = 0; i < output_count; ++i) {
    arguments.outputs.push_back(outputs[i] != nullptr);
    if (outputs[i] == nullptr) continue;
    const Value* in_place =
        outputs[i]->is_tensor() ? outputs[i]->InPlace() : nullptr;
    results.push_back(in_place != nullptr ? *in_place : Value());
  }

  ABSL_ASSIGN_OR_RETURN(const Session* session, op.SessionFor(arguments));
  ABSL_RETURN_IF_ERROR(session->RunInto(feeds, absl::MakeSpan(results)));
  for (int i = 0, next = 0; i < output_count; ++i) {
    if (outputs[i] != nullptr)
      ABSL_RETURN_IF_ERROR(Deliver(std::move(results[next++]), *outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace

void FillInvokeOpSlots(capi::ApiTable& api) {
  ORTOLAN_SLOT(api, CreateOp);
  ORTOLAN_SLOT(api, InvokeOp);
  ORTOLAN_RELEASE_SLOT(api, Op);
}

}  // namespace ortolan
