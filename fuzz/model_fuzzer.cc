// Any bytes, given as a model, must load and run or give an error.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "backends/builtin_backends.h"
#include "runtime/session/session.h"

namespace ortolan {
namespace {

// Small enough that no single operator can take long.
constexpr size_t kMemoryLimit = 1 << 20;
constexpr int64_t kFreeDimension = 3;

// Fills a tensor with the model's own bytes, so that the fuzzer steers the data
// too.
absl::StatusOr<Tensor> MakeTensor(DataType type, ShapeView shape,
                                  std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  if (type == DataType::kString) {
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.mutable_data<std::string>()[i] =
          bytes.substr(i % bytes.size(), i % 7);
    return tensor;
  }
  const int mask =
      type == DataType::kBool ? 1 : (1 << std::min(ElementBits(type), 8)) - 1;
  for (size_t i = 0; i < tensor.byte_size(); ++i)
    tensor.mutable_data<uint8_t>()[i] = bytes[i % bytes.size()] & mask;
  return tensor;
}

absl::StatusOr<Value> MakeInput(const ValueSpec& input,
                                std::string_view bytes) {
  ValueType item_type = input.type;
  item_type.sequence = item_type.optional = false;
  Shape shape;
  for (const Dimension& dim : input.shape.value_or(std::vector<Dimension>(1)))
    shape.push_back(dim.size < 0 ? kFreeDimension : dim.size);
  if (item_type.is_map()) shape = {kFreeDimension};
  ABSL_ASSIGN_OR_RETURN(Value item,
                        MakeTensor(item_type.element, shape, bytes));
  if (item_type.is_map()) {
    ABSL_ASSIGN_OR_RETURN(Tensor keys, MakeTensor(item_type.key, shape, bytes));
    item = Value::Map(std::move(keys), item.tensor());
  }
  return input.type.sequence ? Value::Sequence(item_type, {item, item}) : item;
}

absl::Status LoadAndRun(std::string_view bytes, SessionOptions options) {
  options.memory = std::make_shared<MemoryBudget>(kMemoryLimit);
  const MemoryScope scope(&options.memory);
  ABSL_ASSIGN_OR_RETURN(const Session session,
                        Session::FromBytes(bytes, BuiltinBackends(), options));
  std::vector<NamedValue> inputs;
  for (const ValueSpec& input : session.inputs()) {
    ABSL_ASSIGN_OR_RETURN(Value value, MakeInput(input, bytes));
    inputs.push_back({input.name, std::move(value)});
  }
  return session
      .Run(inputs,
           {.poll =
                [] { return absl::CancelledError("a loop may be endless"); }})
      .status();
}

}  // namespace
}  // namespace ortolan

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (absl::IsDataLoss(
          ortolan::LoadAndRun(bytes, {.backend = "onednn", .threads = 1})))
    return 0;
  ortolan::LoadAndRun(bytes, {.backend = "reference",
                              .threads = 1,
                              .optimization = ortolan::Optimization::kNone})
      .IgnoreError();
  return 0;
}
