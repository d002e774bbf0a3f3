// Validates arbitrary descriptors, and matches arbitrary nodes against them.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "abi/host/descriptor.h"
#include "abi/host/signature.h"
#include "abi/host/testing/test_op.h"

namespace ortolan {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

std::vector<test_ops::TestParameter> AnyParameters(FuzzedDataProvider& data) {
  std::vector<test_ops::TestParameter> parameters(
      data.ConsumeIntegralInRange(0, 4));
  // The widest ranges that the enumerations can hold.
  for (auto& parameter : parameters)
    parameter = {data.ConsumeIntegralInRange(0, 31),
                 data.ConsumeIntegralInRange(0, 3)};
  return parameters;
}

absl::StatusOr<Descriptor> AnyDescriptor(FuzzedDataProvider& data) {
  test_ops::TestOp op(
      {.name = data.PickValueInArray({"Op", ""}),
       .inputs = AnyParameters(data),
       .outputs = AnyParameters(data),
       .infer = [](OrtShapeInferContext*) { return nullptr; },
       .version = data.ConsumeIntegralInRange(0u, 33u),
       .provider = data.PickValueInArray(
           {"CPUExecutionProvider", "CUDAExecutionProvider"}),
       .min_arity = data.ConsumeIntegralInRange(-1, 3),
       .homogeneous = data.ConsumeBool(),
       .first_opset = data.ConsumeIntegralInRange(-1, 3),
       .last_opset = data.PickValueInArray({kOpenEndedOpset, -1, 1, 2})});
  // Nulls some callbacks, and makes those beyond the version wild.
  auto* bytes =
      reinterpret_cast<unsigned char*>(static_cast<OrtCustomOp*>(&op));
  constexpr size_t kFields = sizeof(OrtCustomOp) / sizeof(void*);
  for (int i = data.ConsumeIntegralInRange(0, 3); i > 0; --i) {
    std::memset(bytes + data.ConsumeIntegralInRange<size_t>(1, kFields - 1) *
                            sizeof(void*),
                0, sizeof(void*));
  }
  const size_t size = DescriptorSize(op.version);
  std::memset(bytes + size, 0xab, sizeof(OrtCustomOp) - size);
  return ReadDescriptor(&op);
}

DataType AnyType(FuzzedDataProvider& data) {
  return static_cast<DataType>(
      data.ConsumeIntegralInRange(0, kDataTypeCount - 1));
}

std::vector<std::optional<ValueType>> AnyArguments(FuzzedDataProvider& data) {
  std::vector<std::optional<ValueType>> arguments(
      data.ConsumeIntegralInRange(0, 6));
  for (auto& argument : arguments) {
    const ValueType tensor = AnyType(data);
    argument = data.PickValueInArray<std::optional<ValueType>>(
        {tensor, std::nullopt, ValueType::SequenceOf(tensor)});
  }
  return arguments;
}

// What a kernel relies on: its required arguments exist, with its types.
void CheckPromises(const Descriptor& descriptor, const NodeTypes& node,
                   const std::vector<DataType>& outputs) {
  for (size_t i = 0; i < descriptor.inputs.list.size(); ++i) {
    if (descriptor.inputs.list[i].kind == Parameter::Kind::kRequired)
      Require(i < node.inputs.size() && node.inputs[i]);
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const DataType wanted = descriptor.inputs.For(i).type;
    Require(!node.inputs[i] || (node.inputs[i]->is_tensor() &&
                                (wanted == DataType::kUndefined ||
                                 wanted == node.inputs[i]->element)));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DataType wanted = descriptor.outputs.For(i).type;
    Require(node.outputs[i].has_value() ==
            (outputs[i] != DataType::kUndefined));
    Require(!node.outputs[i] || wanted == DataType::kUndefined ||
            wanted == outputs[i]);
  }
}

void Fuzz(FuzzedDataProvider& data) {
  const absl::StatusOr<Descriptor> first = AnyDescriptor(data);
  if (!first.ok()) return;
  Require(!first->Signature().empty() && AreDuplicates(*first, *first));

  const NodeTypes node{data.ConsumeIntegralInRange(0, 4), AnyArguments(data),
                       AnyArguments(data)};
  if (!CheckNode(*first, node).ok()) return;
  std::vector<DataType> inferred(data.ConsumeIntegralInRange(0, 6));
  for (DataType& type : inferred) type = AnyType(data);
  if (const auto outputs = OutputTypes(*first, node, inferred); outputs.ok())
    CheckPromises(*first, node, *outputs);

  const absl::StatusOr<Descriptor> second = AnyDescriptor(data);
  if (!second.ok()) return;
  Require(AreDuplicates(*first, *second) == AreDuplicates(*second, *first));
  if (CheckNode(*second, node).ok())
    Require(!FitsWorse(*first, *second, node) ||
            !FitsWorse(*second, *first, node));
}

}  // namespace
}  // namespace ortolan

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  FuzzedDataProvider data(bytes, size);
  ortolan::Fuzz(data);
  return 0;
}
