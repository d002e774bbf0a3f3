#ifndef ORTOLAN_RUNTIME_IR_PARSE_CONTEXT_H_
#define ORTOLAN_RUNTIME_IR_PARSE_CONTEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/model_spec.h"
#include "runtime/ir/op.h"

namespace ortolan {

// What an operator's parse function sees of one node. Its arity and input types
// have been checked against the signature.
//
// Errors here are sticky: a failed call returns a zero or empty value, and the
// first failure is reported in place of whatever the parse function returns.
class ParseContext {
 public:
  virtual ~ParseContext() = default;

  virtual const NodeSpec& node() const = 0;
  // The version of the node's domain that the model imports.
  virtual int opset() const = 0;
  virtual void Fail(absl::Status error) = 0;
  // What the model declares of a value that node() names, or null.
  virtual const ValueSpec* Declared(std::string_view name) const = 0;

  // Attributes. Those that the node leaves out have the standard schema's
  // default. One that has neither, nor a `fallback`, is an error.
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  virtual const Attribute* Find(std::string_view name) const = 0;
  int64_t Int(std::string_view name);
  int64_t Int(std::string_view name, int64_t fallback);
  bool Bool(std::string_view name, bool fallback = false);
  float Float(std::string_view name);
  float Float(std::string_view name, float fallback);
  std::string String(std::string_view name);
  std::string String(std::string_view name, std::string_view fallback);
  // The position of a string attribute among `choices`. 0 if it is absent.
  int Choice(std::string_view name, absl::Span<const std::string_view> choices);
  // An integer attribute that holds an element type.
  DataType Type(std::string_view name);
  DataType Type(std::string_view name, DataType fallback);
  Tensor TensorValue(std::string_view name);
  // Lists are empty if absent.
  std::vector<int64_t> Ints(std::string_view name);
  std::vector<float> Floats(std::string_view name);
  std::vector<std::string> Strings(std::string_view name);

  // Inputs. One that is omitted or out of range is kNoValue, of unknown type.
  virtual int num_inputs() const = 0;
  virtual ValueId input(int i) const = 0;
  bool has_input(int i) const { return input(i) != kNoValue; }
  virtual ValueType TypeOf(ValueId value) const = 0;
  ValueType input_type(int i) const { return TypeOf(input(i)); }
  DataType element_type(int i) const { return input_type(i).element; }
  // Null unless the input is an initializer or a Constant.
  virtual const Tensor* constant_input(int i) const = 0;
  // Adds or replaces an input, as when an old opset has it as an attribute.
  virtual void SetInput(int i, ValueId value) = 0;

  // Outputs. Their types are known already where the signature decides them.
  // One that is still unknown after parsing takes the type that the model
  // declares for it.
  int num_outputs() const { return static_cast<int>(node().outputs.size()); }
  bool has_output(int i) const {
    return i < num_outputs() && !node().outputs[i].empty();
  }
  virtual ValueType output_type(int i) const = 0;
  // Does nothing for an omitted output.
  virtual void SetOutputType(int i, ValueType type) = 0;

  // Builds the graph in an attribute as the node's next subgraph, and returns
  // the types of its outputs.
  virtual absl::StatusOr<std::vector<ValueType>> AddSubgraph(
      std::string_view attribute, absl::Span<const ValueType> input_types) = 0;

  // Expansion. A parse function may build its outputs from other operators,
  // bind each of them, and return Expanded().
  virtual ValueId Constant(Tensor tensor) = 0;
  // Adds an operator as of the newest opset. Prefix another domain's name, as
  // in "com.microsoft:Gelu".
  virtual std::vector<ValueId> EmitMany(std::string_view op_type,
                                        std::vector<ValueId> inputs,
                                        int num_outputs,
                                        Attributes attributes) = 0;
  ValueId Emit(std::string_view op_type, std::vector<ValueId> inputs,
               Attributes attributes = {});
  // Does nothing for an omitted output.
  virtual void BindOutput(int i, ValueId value) = 0;
};

inline OpPtr Expanded() { return nullptr; }

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IR_PARSE_CONTEXT_H_
