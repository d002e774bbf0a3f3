// An operator with its attributes, and its view of a node's inputs and outputs.

#ifndef ORTOLAN_RUNTIME_IR_OP_H_
#define ORTOLAN_RUNTIME_IR_OP_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/types/span.h"
#include "runtime/base/status.h"
#include "runtime/tensor/value.h"

namespace ortolan {

// The inputs and outputs of one node. An omitted one is a null pointer. Types
// and shapes are always there; each derived context says when data is.
class Operands {
 public:
  Operands(absl::Span<const Value* const> inputs,
           absl::Span<Value* const> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int i) const {
    return i < num_inputs() && inputs_[i] != nullptr;
  }
  const Value& input_value(int i) const { return *inputs_[i]; }
  const Tensor& input(int i) const { return inputs_[i]->tensor(); }
  const Shape& shape(int i) const { return input(i).shape(); }
  int rank(int i) const { return input(i).rank(); }
  DataType type(int i) const { return input(i).type(); }

  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  bool has_output(int i) const {
    return i < num_outputs() && outputs_[i] != nullptr;
  }
  const Tensor& output(int i) const { return outputs_[i]->tensor(); }

 protected:
  Value& output_slot(int i) const { return *outputs_[i]; }

 private:
  absl::Span<const Value* const> inputs_;
  absl::Span<Value* const> outputs_;
};

// Only the inputs named in OpTraits::value_inputs have data. Outputs have their
// types.
class InferContext : public Operands {
 public:
  using Operands::Operands;

  // Checks the shape. Does nothing for an omitted output.
  absl::Status SetOutput(int i, ShapeView shape);
};

// How a node with float16 or bfloat16 tensors runs.
enum class HalfPolicy : uint8_t {
  // In float: its kernels never see those types. They must take each type from
  // the tensor, not from an attribute.
  kWiden,
  // In whichever width its inputs are at hand. For operators that only move
  // elements.
  kEither,
  // As written.
  kKeep,
};

// The bits of OpTraits::value_inputs and Kernel::absorbed_inputs.
template <typename... Indices>
constexpr uint64_t InputMask(Indices... indices) {
  return (uint64_t{0} | ... | (uint64_t{1} << indices));
}
constexpr bool InMask(uint64_t mask, size_t index) {
  return index < 64 && (mask >> index & 1) != 0;
}

struct OpTraits {
  // The inputs whose elements Infer reads, such as Reshape's shape.
  uint64_t value_inputs = 0;
  // The kernel makes the outputs, because their sizes depend on data or they
  // are not tensors. Infer only validates.
  bool late_outputs = false;
  // Output 0 is input 0 under another shape. Needs no kernel.
  bool view = false;
  // The kernel reads its inputs' shapes and none of their elements.
  bool reads_only_shapes = false;
  // Equal inputs give equal outputs, so the node may be folded or merged.
  bool pure = true;
  // Not folded before the backend has had the chance to fuse it.
  bool defer_folding = false;
  HalfPolicy half = HalfPolicy::kWiden;
  // The kernel is likely to Retain its inputs, so they are kept out of the
  // arena.
  bool keeps_inputs = false;
};

// Subclasses are plain structs of typed attributes, immutable once in a graph
// and the same for every opset.
struct Op {
  virtual ~Op() = default;

  virtual OpTraits traits() const { return {}; }

  // Checks all that shapes can tell and sets each output's shape. Kernels trust
  // it, and check only data such as indices.
  virtual absl::Status Infer(InferContext& context) const = 0;
};

using OpPtr = std::shared_ptr<const Op>;

template <typename OpType>
OpPtr MakeOp(OpType op) {
  return OpPtr(static_cast<const Op*>(new OpType(std::move(op))));
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IR_OP_H_
