#include "abi/host/descriptor.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "abi/host/plugin_call.h"
#include "abi/objects/api_table.h"
#include "abi/objects/type_info.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

constexpr std::string_view kCpuProvider = "CPUExecutionProvider";
constexpr uint32_t kVariadicVersion = 14;

// The callbacks that describe the inputs, or those for the outputs.
struct Side {
  std::string_view name;
  std::string_view capitalised;
  decltype(OrtCustomOp::GetInputTypeCount) count;
  decltype(OrtCustomOp::GetInputType) type;
  decltype(OrtCustomOp::GetInputCharacteristic) characteristic;
  decltype(OrtCustomOp::GetVariadicInputMinArity) min_arity;
  decltype(OrtCustomOp::GetVariadicInputHomogeneity) homogeneity;
};

template <typename... Parts>
absl::Status MissingCallback(const Parts&... name) {
  return Invalid("the callback ", name..., " is null, but it is required");
}

absl::StatusOr<Parameter> ReadParameter(const OrtCustomOp* op, const Side& side,
                                        size_t index, bool last) {
  if (side.type == nullptr)
    return MissingCallback("Get", side.capitalised, "Type");
  const auto number = static_cast<int32_t>(side.type(op, index));
  const std::optional<DataType> type = capi::FromOrtType(number);
  if (!type) {
    return Invalid(side.name, " ", index, " has element type ", number,
                   ", but 0 to ", kDataTypeCount - 1, " are supported");
  }
  const int32_t kind =
      side.characteristic == nullptr
          ? 0
          : static_cast<int32_t>(side.characteristic(op, index));
  if (kind < INPUT_OUTPUT_REQUIRED || kind > INPUT_OUTPUT_VARIADIC) {
    return Invalid(
        side.name, " ", index, " has characteristic ", kind,
        ", but 0 (required), 1 (optional) and 2 (variadic) are supported");
  }
  if (kind == INPUT_OUTPUT_VARIADIC && op->version < kVariadicVersion) {
    return Invalid(side.name, " ", index, " is variadic at version ",
                   op->version, ", but that is supported from version ",
                   kVariadicVersion);
  }
  if (kind == INPUT_OUTPUT_VARIADIC && !last) {
    return Invalid(side.name, " ", index, " is variadic, but only the last ",
                   side.name, " may be");
  }
  return Parameter{*type, static_cast<Parameter::Kind>(kind)};
}

absl::StatusOr<Parameters> ReadParameters(const OrtCustomOp* op,
                                          const Side& side) {
  if (side.count == nullptr)
    return MissingCallback("Get", side.capitalised, "TypeCount");
  const size_t count = side.count(op);
  if (count > kMaxParameters)
    return Invalid("it has ", count, " ", side.name, "s, but at most ",
                   kMaxParameters, " are supported");
  Parameters parameters;
  for (size_t i = 0; i < count; ++i) {
    ABSL_ASSIGN_OR_RETURN(parameters.list.emplace_back(),
                          ReadParameter(op, side, i, i + 1 == count));
  }
  if (!parameters.variadic()) return parameters;
  if (side.min_arity != nullptr) parameters.min_arity = side.min_arity(op);
  if (side.homogeneity != nullptr)
    parameters.homogeneous = side.homogeneity(op) != 0;
  if (parameters.min_arity < 0) {
    return Invalid("its variadic ", side.name, " has a minimum arity of ",
                   parameters.min_arity, ", but 0 and above are supported");
  }
  return parameters;
}

absl::Status ReadInto(Descriptor& descriptor) {
  const OrtCustomOp* op = descriptor.original;
  const uint32_t version = op->version;
  if (version == 0)
    return Invalid("the descriptor has version 0, but 1 to ", capi::kApiVersion,
                   " are supported");
  // A newer descriptor starts with the same fields, and so can give its name.
  OrtCustomOp& own = descriptor.callbacks;
  std::memcpy(&own, op,
              DescriptorSize(version > capi::kApiVersion ? 1 : version));
  const char* name = own.GetName == nullptr ? nullptr : own.GetName(op);
  if (name != nullptr) descriptor.name = name;
  if (version > capi::kApiVersion) {
    return Invalid("the descriptor has version ", version, ", but 1 to ",
                   capi::kApiVersion, " are supported");
  }
  if (own.GetName == nullptr) return MissingCallback("GetName");
  if (descriptor.name.empty())
    return Invalid("GetName gave no name, but one is required");

  if (own.CreateKernel == nullptr && own.CreateKernelV2 == nullptr) {
    return MissingCallback("CreateKernel (or CreateKernelV2, from version 16)");
  }
  if (own.KernelCompute == nullptr && own.KernelComputeV2 == nullptr) {
    return MissingCallback(
        "KernelCompute (or KernelComputeV2, from version 16)");
  }
  if (own.KernelDestroy == nullptr) return MissingCallback("KernelDestroy");

  const char* provider = own.GetExecutionProviderType == nullptr
                             ? nullptr
                             : own.GetExecutionProviderType(op);
  descriptor.provider = provider == nullptr ? kCpuProvider : provider;

  ABSL_ASSIGN_OR_RETURN(
      descriptor.inputs,
      ReadParameters(op,
                     {"input", "Input", own.GetInputTypeCount, own.GetInputType,
                      own.GetInputCharacteristic, own.GetVariadicInputMinArity,
                      own.GetVariadicInputHomogeneity}));
  ABSL_ASSIGN_OR_RETURN(
      descriptor.outputs,
      ReadParameters(
          op, {"output", "Output", own.GetOutputTypeCount, own.GetOutputType,
               own.GetOutputCharacteristic, own.GetVariadicOutputMinArity,
               own.GetVariadicOutputHomogeneity}));

  if (own.GetStartVersion != nullptr)
    descriptor.first_opset = own.GetStartVersion(op);
  if (own.GetEndVersion != nullptr)
    descriptor.last_opset = own.GetEndVersion(op);
  // Rust's ort crate ends an open range with the largest unsigned number.
  if (descriptor.last_opset == -1) descriptor.last_opset = kOpenEndedOpset;
  if (descriptor.first_opset < 0 ||
      descriptor.first_opset > descriptor.last_opset) {
    return Invalid(
        "its opsets run from ", descriptor.first_opset, " to ",
        descriptor.last_opset,
        ", but the start must be neither negative nor above the end");
  }
  return absl::OkStatus();
}

std::string Describe(const Parameters& parameters) {
  return absl::StrJoin(
      parameters.list, ", ", [](std::string* out, const Parameter& parameter) {
        constexpr std::string_view kSuffixes[] = {"", "?", "..."};
        absl::StrAppend(out,
                        parameter.type == DataType::kUndefined
                            ? "any"
                            : DataTypeName(parameter.type),
                        kSuffixes[static_cast<int>(parameter.kind)]);
      });
}

bool SameTypes(const Parameters& a, const Parameters& b) {
  return std::ranges::equal(a.list, b.list, {}, &Parameter::type,
                            &Parameter::type);
}

// An open range gives way to any that starts later.
int LastContestedOpset(const Descriptor& descriptor) {
  return descriptor.last_opset == kOpenEndedOpset ? descriptor.first_opset
                                                  : descriptor.last_opset;
}

}  // namespace

bool Descriptor::runs_on_cpu() const { return provider == kCpuProvider; }

std::string Descriptor::Signature() const {
  return absl::StrCat("(", Describe(inputs), ") -> (", Describe(outputs),
                      "), opsets ", first_opset,
                      last_opset == kOpenEndedOpset
                          ? " and later"
                          : absl::StrCat(" to ", last_opset));
}

size_t DescriptorSize(uint32_t version) {
  if (version < 8) return offsetof(OrtCustomOp, GetInputCharacteristic);
  if (version < 13) return offsetof(OrtCustomOp, GetInputMemoryType);
  if (version < kVariadicVersion)
    return offsetof(OrtCustomOp, GetVariadicInputMinArity);
  if (version < 16) return offsetof(OrtCustomOp, CreateKernelV2);
  if (version < 17) return offsetof(OrtCustomOp, InferOutputShapeFn);
  if (version < 18) return offsetof(OrtCustomOp, GetMayInplace);
  return sizeof(OrtCustomOp);
}

absl::StatusOr<Descriptor> ReadDescriptor(const OrtCustomOp* op) {
  if (op == nullptr) return Invalid("an operator's descriptor is null");
  Descriptor descriptor;
  descriptor.original = op;
  const absl::Status status = CallPlugin([&] { return ReadInto(descriptor); });
  if (status.ok()) return descriptor;
  return WithContext(descriptor.name.empty()
                         ? "an unnamed operator"
                         : absl::StrCat("operator \"", descriptor.name, "\""),
                     status);
}

bool AreDuplicates(const Descriptor& a, const Descriptor& b) {
  return a.provider == b.provider && a.first_opset <= LastContestedOpset(b) &&
         b.first_opset <= LastContestedOpset(a) &&
         SameTypes(a.inputs, b.inputs) && SameTypes(a.outputs, b.outputs);
}

}  // namespace ortolan
