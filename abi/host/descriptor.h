// The one place that reads and checks a plugin's OrtCustomOp.

#ifndef ORTOLAN_ABI_HOST_DESCRIPTOR_H_
#define ORTOLAN_ABI_HOST_DESCRIPTOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxruntime_c_api.h"
#include "runtime/tensor/data_type.h"

namespace ortolan {

inline constexpr size_t kMaxParameters = 1024;
inline constexpr int kOpenEndedOpset = std::numeric_limits<int>::max();

struct Parameter {
  enum class Kind : uint8_t { kRequired, kOptional, kVariadic };

  // Undefined for any type.
  DataType type = DataType::kUndefined;
  Kind kind = Kind::kRequired;
};

// The inputs of an operator, or its outputs.
struct Parameters {
  bool variadic() const {
    return !list.empty() && list.back().kind == Parameter::Kind::kVariadic;
  }
  // The parameter of a node's argument, which must have one.
  const Parameter& For(size_t argument) const {
    return argument < list.size() ? list[argument] : list.back();
  }
  ptrdiff_t CountUntyped() const {
    return std::ranges::count(list, DataType::kUndefined, &Parameter::type);
  }

  std::vector<Parameter> list;
  // These describe a variadic last parameter.
  int min_arity = 1;
  bool homogeneous = true;
};

struct Descriptor {
  bool runs_on_cpu() const;
  // Such as "(float, any?) -> (float...), opsets 1 to 3".
  std::string Signature() const;

  // What the callbacks get as their first argument.
  const OrtCustomOp* original = nullptr;
  // A copy of the original, with null for the fields beyond its version.
  OrtCustomOp callbacks = {};
  std::string name;
  std::string provider;
  Parameters inputs;
  Parameters outputs;
  int first_opset = 1;
  int last_opset = kOpenEndedOpset;
};

// How many bytes a descriptor of this version has.
size_t DescriptorSize(uint32_t version);

// An error names the operator if it can, what was found and what is supported.
absl::StatusOr<Descriptor> ReadDescriptor(const OrtCustomOp* op);

// Whether no node could tell two descriptors of one name apart.
bool AreDuplicates(const Descriptor& a, const Descriptor& b);

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_DESCRIPTOR_H_
