// The domain "ortolan": standard operators under their own names, as of opset
// 20, described to the host as custom ones.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "abi/objects/type_info.h"
#include "abi/plugin/host.h"
#include "abi/plugin/lent_kernel.h"
#include "abi/plugin/plugin.h"
#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"

namespace ortolan::plugin {
namespace {

// The first with KernelContext_ParallelFor.
constexpr uint32_t kApiVersion = 17;

struct Operator {
  const char* name;
  // With their defaults. An "axis" is where the rows start.
  Attributes attributes;
  size_t required_inputs = 1;
  size_t inputs = 1;
  size_t outputs = 1;
};

std::vector<Operator> Operators() {
  return {
      {"Erf"},
      {"Exp"},
      {"Gelu", {{"approximate", "none"}}},
      {"LayerNormalization",
       {{"axis", int64_t{-1}}, {"epsilon", 1e-5f}},
       2,
       3,
       3},
      {"LeakyRelu", {{"alpha", 0.01f}}},
      {"Log"},
      {"LogSoftmax", {{"axis", int64_t{-1}}}},
      {"Sigmoid"},
      {"Softmax", {{"axis", int64_t{-1}}}},
      {"Tanh"},
  };
}

template <typename Function, typename Key>
absl::StatusOr<std::string> GetString(const Host& host,
                                      Function OrtApi::* function,
                                      const OrtKernelInfo* info, Key key) {
  ABSL_ASSIGN_OR_RETURN(size_t size,
                        host.Get<size_t>(function, info, key, nullptr));
  std::string text(size, '\0');
  ABSL_RETURN_IF_ERROR(
      host.Check((host.api().*function)(info, key, text.data(), &size)));
  text.pop_back();
  return text;
}

// Replaces a default by the node's own value, if it has one.
absl::Status ReadAttribute(const Host& host, const OrtKernelInfo* info,
                           const char* name, Attribute& value) {
  const absl::StatusOr<Attribute> found[] = {
      host.Get<int64_t>(&OrtApi::KernelInfoGetAttribute_int64, info, name),
      host.Get<float>(&OrtApi::KernelInfoGetAttribute_float, info, name),
      GetString(host, &OrtApi::KernelInfoGetAttribute_string, info, name)};
  for (const absl::StatusOr<Attribute>& candidate : found) {
    if (!candidate.ok()) continue;
    if (candidate->index() != value.index())
      return Invalid("attribute \"", name, "\" has the wrong type");
    value = *candidate;
  }
  return absl::OkStatus();
}

absl::StatusOr<NodeArguments> ReadArguments(const Host& host,
                                            const OrtKernelInfo* info,
                                            DataType type) {
  NodeArguments arguments;
  ABSL_ASSIGN_OR_RETURN(
      const size_t inputs,
      host.Get<size_t>(&OrtApi::KernelInfo_GetInputCount, info));
  for (size_t i = 0; i < inputs; ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const std::string name,
        GetString(host, &OrtApi::KernelInfo_GetInputName, info, i));
    arguments.inputs.emplace_back(name.empty() ? DataType::kUndefined : type);
  }
  ABSL_ASSIGN_OR_RETURN(
      const size_t outputs,
      host.Get<size_t>(&OrtApi::KernelInfo_GetOutputCount, info));
  for (size_t i = 0; i < outputs; ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const std::string name,
        GetString(host, &OrtApi::KernelInfo_GetOutputName, info, i));
    arguments.outputs.push_back(!name.empty());
  }
  return arguments;
}

// One operator at one element type.
struct Descriptor : OrtCustomOp {
  static const Descriptor& Of(const OrtCustomOp* self) {
    return *static_cast<const Descriptor*>(self);
  }

  Descriptor(Operator standard, DataType element)
      : OrtCustomOp{.version = kApiVersion},
        op(std::move(standard)),
        type(element) {
    GetName = [](const OrtCustomOp* self) { return Of(self).op.name; };
    GetExecutionProviderType = [](const OrtCustomOp*) {
      return "CPUExecutionProvider";
    };
    GetInputTypeCount = [](const OrtCustomOp* self) {
      return Of(self).op.inputs;
    };
    GetOutputTypeCount = [](const OrtCustomOp* self) {
      return Of(self).op.outputs;
    };
    GetInputType = [](const OrtCustomOp* self, size_t) {
      return capi::ToOrtType(Of(self).type);
    };
    GetOutputType = [](const OrtCustomOp* self, size_t i) {
      return capi::ToOrtType(i == 0 ? Of(self).type : DataType::kFloat);
    };
    GetInputCharacteristic = [](const OrtCustomOp* self, size_t i) {
      return i < Of(self).op.required_inputs ? INPUT_OUTPUT_REQUIRED
                                             : INPUT_OUTPUT_OPTIONAL;
    };
    GetOutputCharacteristic = [](const OrtCustomOp*, size_t i) {
      return i == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
    };
    GetInputMemoryType = [](const OrtCustomOp*, size_t) {
      return OrtMemTypeDefault;
    };
    GetStartVersion = [](const OrtCustomOp*) { return 1; };
    GetEndVersion = GetStartVersion;
    CreateKernelV2 = [](const OrtCustomOp* self, const OrtApi* api,
                        const OrtKernelInfo* info, void** kernel) {
      const Host host(*api);
      return host.Guard([&] { return Of(self).Create(host, info, *kernel); });
    };
    KernelComputeV2 = [](void* state, OrtKernelContext* context) {
      const auto& kernel = *static_cast<const LentKernel*>(state);
      return kernel.host().Guard([&] { return kernel.Compute(context); });
    };
    KernelDestroy = [](void* state) { delete static_cast<LentKernel*>(state); };
  }

  absl::Status Create(const Host& host, const OrtKernelInfo* info,
                      void*& out) const {
    NodeSpec node{.op_type = op.name, .attributes = op.attributes};
    std::optional<int64_t> row_axis;
    for (auto& [name, value] : node.attributes) {
      ABSL_RETURN_IF_ERROR(ReadAttribute(host, info, name.c_str(), value));
      if (name == "axis") row_axis = std::get<int64_t>(value);
    }
    ABSL_ASSIGN_OR_RETURN(const NodeArguments arguments,
                          ReadArguments(host, info, type));
    ABSL_ASSIGN_OR_RETURN(
        LentKernel kernel,
        LentKernel::Create(host, std::move(node), arguments, row_axis));
    out = new LentKernel(std::move(kernel));
    return absl::OkStatus();
  }

  Operator op;
  DataType type;
};

const std::vector<Descriptor>& Descriptors() {
  static const absl::NoDestructor descriptors([] {
    std::vector<Descriptor> all;
    for (const Operator& op : Operators()) {
      for (const DataType type : {DataType::kFloat, DataType::kDouble,
                                  DataType::kFloat16, DataType::kBfloat16})
        all.emplace_back(op, type);
    }
    return all;
  }());
  return *descriptors;
}

// A domain must outlive the host's sessions, whose end the plugin never learns.
// So each host gets one, for good.
absl::StatusOr<OrtCustomOpDomain*> DomainFor(const Host& host) {
  static constinit absl::Mutex mutex(absl::kConstInit);
  static absl::NoDestructor<std::map<const OrtApi*, OrtCustomOpDomain*>>
      domains;
  const absl::MutexLock lock(mutex);
  OrtCustomOpDomain*& known = (*domains)[&host.api()];
  if (known != nullptr) return known;
  ABSL_ASSIGN_OR_RETURN(
      auto* domain,
      host.Get<OrtCustomOpDomain*>(&OrtApi::CreateCustomOpDomain, "ortolan"));
  for (const Descriptor& descriptor : Descriptors())
    ABSL_RETURN_IF_ERROR(
        host.Check(host->CustomOpDomain_Add(domain, &descriptor)));
  return known = domain;
}

}  // namespace

OrtStatus* RegisterOperators(OrtSessionOptions* options,
                             const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr) return RuntimeIsTooOld(*base, kApiVersion);
  const Host host(*api);
  return host.Guard([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(OrtCustomOpDomain * domain, DomainFor(host));
    return host.Check(host->AddCustomOpDomain(options, domain));
  });
}

}  // namespace ortolan::plugin
