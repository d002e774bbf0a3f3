#include "abi/host/custom_op.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "abi/host/kernel_context.h"
#include "abi/host/plugin_call.h"
#include "abi/host/shape_inference.h"
#include "abi/host/signature.h"
#include "abi/objects/status.h"
#include "abi/objects/type_info.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/backend/kernel.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

absl::Status InOperator(const Overload& overload, const absl::Status& status) {
  return WithContext(absl::StrCat(overload.origin.label, ", operator \"",
                                  overload.descriptor.name, "\""),
                     status);
}

// The plugin's state for one node, which concurrent runs share.
class PluginKernel {
 public:
  PluginKernel(const Overload& overload, const OrtKernelInfo& info)
      : overload_(overload),
        callbacks_(overload.descriptor.callbacks),
        info_(info) {}
  PluginKernel(const PluginKernel&) = delete;
  PluginKernel& operator=(const PluginKernel&) = delete;

  ~PluginKernel() {
    if (!created_) return;
    const absl::Status status = CallPlugin([&] {
      callbacks_.KernelDestroy(state_);
      return absl::OkStatus();
    });
    if (!status.ok())
      info_.session->logger.Log(
          ORT_LOGGING_LEVEL_ERROR,
          std::string(InOperator(overload_, status).message()));
  }

  absl::Status Create() {
    const OrtCustomOp* op = overload_.descriptor.original;
    const absl::Status status = CallPlugin([&] {
      if (callbacks_.CreateKernelV2 != nullptr) {
        return capi::ConsumeOrtStatus(
            callbacks_.CreateKernelV2(op, info_.session->api, &info_, &state_));
      }
      state_ = callbacks_.CreateKernel(op, info_.session->api, &info_);
      return absl::OkStatus();
    });
    created_ = status.ok();
    return created_ ? status : InOperator(overload_, status);
  }

  absl::Status Run(RunContext& run) const {
    OrtKernelContext context(info_, run);
    ABSL_RETURN_IF_ERROR(context.BindInputs());
    absl::Status status = CallPlugin([&] {
      if (callbacks_.KernelComputeV2 != nullptr)
        return capi::ConsumeOrtStatus(
            callbacks_.KernelComputeV2(state_, &context));
      callbacks_.KernelCompute(state_, &context);
      return absl::OkStatus();
    });
    if (status.ok())
      status = context.FinishOutputs(overload_.descriptor.outputs);
    return status.ok() ? status : InOperator(overload_, status);
  }

 private:
  const Overload& overload_;
  const OrtCustomOp& callbacks_;
  const OrtKernelInfo& info_;
  // Null is a valid state.
  void* state_ = nullptr;
  bool created_ = false;
};

struct CustomOp : SelfContainedOp {
  OpTraits traits() const override {
    return {.late_outputs = true, .pure = false, .half = HalfPolicy::kKeep};
  }
  std::string_view provider() const override { return "plugin"; }

  absl::Status Infer(InferContext& context) const override {
    const Descriptor& descriptor = overload->descriptor;
    if (descriptor.callbacks.InferOutputShapeFn == nullptr ||
        descriptor.outputs.CountUntyped() == 0)
      return absl::OkStatus();
    const absl::Status status = CheckWithShapeFunction(context);
    return status.ok() ? status : InOperator(*overload, status);
  }

  // The types were chosen at load, when the function may have lacked shapes.
  absl::Status CheckWithShapeFunction(const InferContext& context) const {
    std::vector<OrtTensorTypeAndShapeInfo> inputs(context.num_inputs());
    for (int i = 0; i < context.num_inputs(); ++i) {
      if (context.has_input(i)) inputs[i] = {context.type(i), context.shape(i)};
    }
    ABSL_ASSIGN_OR_RETURN(
        std::vector<DataType> types,
        CallShapeFunction(overload->descriptor, info, std::move(inputs)));
    ABSL_ASSIGN_OR_RETURN(types,
                          OutputTypes(overload->descriptor, declared, types));
    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i] == info.outputs[i].type.element) continue;
      return Invalid("shape inference makes output ", i, " ", types[i],
                     ", not ", info.outputs[i].type.element,
                     " like the inputs; declare its type in the model");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> CreateKernel() const override {
    auto kernel = std::make_shared<PluginKernel>(*overload, info);
    ABSL_RETURN_IF_ERROR(kernel->Create());
    return Kernel{[kernel](const PrepareContext&) {
      return Step{[plugin = kernel.get()](RunContext& run) {
        return plugin->Run(run);
      }};
    }};
  }

  std::shared_ptr<const Overload> overload;
  OrtKernelInfo info;
  NodeTypes declared;
};

ValueSpec Declaration(const ParseContext& context, const std::string& name) {
  const ValueSpec* declared = name.empty() ? nullptr : context.Declared(name);
  ValueSpec spec = declared != nullptr ? *declared : ValueSpec{};
  spec.name = name;
  return spec;
}

// All but what depends on the overload.
absl::StatusOr<OrtKernelInfo> DescribeNode(const ParseContext& context) {
  const NodeSpec& node = context.node();
  OrtKernelInfo info{
      .name = node.name, .domain = node.domain, .op_type = node.op_type};
  for (int i = 0; i < static_cast<int>(node.inputs.size()); ++i) {
    ValueSpec& input =
        info.inputs.emplace_back(Declaration(context, node.inputs[i]));
    OrtValue& value = info.constants.emplace_back();
    input.type = context.input_type(i);
    if (const Tensor* constant = context.constant_input(i)) {
      ABSL_ASSIGN_OR_RETURN(value, OrtValue::FromRuntime(*constant));
      input.shape.emplace();
      for (const int64_t size : constant->shape())
        input.shape->push_back({.size = size});
    }
  }
  for (const std::string& name : node.outputs)
    info.outputs.push_back(Declaration(context, name));
  for (const auto& [name, value] : node.attributes)
    info.attributes.push_back({name, value});
  return info;
}

std::vector<std::optional<ValueType>> TypesOf(
    const std::vector<ValueSpec>& arguments) {
  std::vector<std::optional<ValueType>> types;
  for (const ValueSpec& argument : arguments) {
    types.push_back(argument.name.empty() ? std::nullopt
                                          : std::optional(argument.type));
  }
  return types;
}

absl::StatusOr<std::shared_ptr<const Overload>> Choose(const OverloadSet& set,
                                                       const NodeTypes& node) {
  std::shared_ptr<const Overload> best;
  std::vector<std::string> refusals;
  for (const auto& overload : set.overloads) {
    const absl::Status status = CheckNode(overload->descriptor, node);
    if (!status.ok()) {
      refusals.push_back(absl::StrCat(
          overload->origin.label, " has \"", overload->descriptor.name,
          "\" as ", overload->descriptor.Signature(), ": ", status.message()));
    } else if (best == nullptr ||
               FitsWorse(best->descriptor, overload->descriptor, node)) {
      best = overload;
    }
  }
  if (best == nullptr) return Invalid(absl::StrJoin(refusals, "; "));
  return best;
}

absl::Status SetOutputTypes(const Descriptor& descriptor, const NodeTypes& node,
                            OrtKernelInfo& info) {
  // Shape functions index their inputs' shapes unchecked, so one is called this
  // early only if every rank is declared.
  const bool ranks_known = std::ranges::all_of(
      info.inputs,
      [](const ValueSpec& input) { return input.name.empty() || input.shape; });
  std::vector<DataType> inferred;
  if (descriptor.callbacks.InferOutputShapeFn != nullptr && ranks_known) {
    std::vector<OrtTensorTypeAndShapeInfo> inputs;
    for (const ValueSpec& input : info.inputs)
      inputs.push_back(OrtTypeInfo(input).tensor);
    ABSL_ASSIGN_OR_RETURN(
        inferred, CallShapeFunction(descriptor, info, std::move(inputs)));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<DataType> types,
                        OutputTypes(descriptor, node, inferred));
  for (size_t i = 0; i < types.size(); ++i) info.outputs[i].type = types[i];
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpPtr> OverloadSet::operator()(ParseContext& context) const {
  CustomOp op;
  ABSL_ASSIGN_OR_RETURN(op.info, DescribeNode(context));
  op.declared = {context.opset(), TypesOf(op.info.inputs),
                 TypesOf(op.info.outputs)};
  ABSL_ASSIGN_OR_RETURN(op.overload, Choose(*this, op.declared));
  op.info.session = op.overload->session;
  op.info.since_version = op.overload->descriptor.first_opset;
  if (const absl::Status status =
          SetOutputTypes(op.overload->descriptor, op.declared, op.info);
      !status.ok()) {
    return InOperator(*op.overload, status);
  }
  for (int i = 0; i < context.num_outputs(); ++i)
    context.SetOutputType(i, op.info.outputs[i].type);
  return MakeOp(std::move(op));
}

}  // namespace ortolan
