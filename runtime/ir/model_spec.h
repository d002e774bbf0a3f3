// A model as its file describes it, in plain structs: names instead of ids, and
// attributes not yet checked. Whatever can fill these can make a session.

#ifndef ORTOLAN_RUNTIME_IR_MODEL_SPEC_H_
#define ORTOLAN_RUNTIME_IR_MODEL_SPEC_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/tensor/value.h"

namespace ortolan {

struct GraphSpec;

// In a function's body, the value of one of the function's own attributes.
struct AttributeReference {
  std::string name;
};

// A sparse tensor arrives dense.
using Attribute =
    std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>,
                 std::vector<float>, std::vector<std::string>,
                 std::vector<Tensor>, ValueType,
                 std::shared_ptr<const GraphSpec>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// Versions by domain. The default domain is always spelt "".
using Opsets = std::map<std::string, int, std::less<>>;

struct NodeSpec {
  std::string name;
  std::string domain;
  std::string op_type;
  std::string overload;
  // An empty name marks an omitted one.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct Dimension {
  // Negative if it is not fixed.
  int64_t size = -1;
  std::string name;
  std::string denotation;
};

struct ValueSpec {
  std::string name;
  ValueType type;
  // Of the tensor, or of the tensors inside. Empty if the rank is not declared.
  std::optional<std::vector<Dimension>> shape;
  std::string denotation;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

struct GraphSpec {
  std::string name;
  std::string description;
  std::vector<ValueSpec> inputs;
  std::vector<ValueSpec> outputs;
  std::vector<ValueSpec> intermediates;
  // These own their memory.
  std::vector<NamedTensor> initializers;
  // In any order.
  std::vector<NodeSpec> nodes;
};

struct FunctionSpec {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  Attributes defaults;
  GraphSpec body;
};

struct ModelMetadata {
  std::string producer_name;
  std::string producer_version;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  // ONNX Runtime reports the largest int64_t for a model that gives none.
  int64_t version = INT64_MAX;
  std::map<std::string, std::string> properties;
};

struct ModelSpec {
  int64_t ir_version = 0;
  Opsets opsets;
  ModelMetadata metadata;
  GraphSpec graph;
  std::vector<FunctionSpec> functions;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_IR_MODEL_SPEC_H_
