#include "runtime/session/boundary.h"

#include <cstdint>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

std::string DeclaredShapeString(const std::vector<Dimension>& shape) {
  const auto append = [](std::string* out, const Dimension& dim) {
    absl::StrAppend(out, dim.size >= 0      ? absl::StrCat(dim.size)
                         : dim.name.empty() ? "?"
                                            : dim.name);
  };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append), "]");
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data());
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data());
  return a_begin < b_begin + b.byte_size() && b_begin < a_begin + a.byte_size();
}

bool Same(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() && a.type() == b.type() && a.shape() == b.shape();
}

}  // namespace

absl::Status CheckInput(const ValueSpec& spec, const Value* value) {
  if (value == nullptr || value->is_none()) {
    return spec.type.optional ? absl::OkStatus()
                              : Invalid("input \"", spec.name, "\" is missing");
  }
  if (!HasType(*value, spec.type))
    return Invalid("input \"", spec.name, "\" is ", value->type(),
                   ", but must be ", spec.type);
  if (value->kind() == Value::Kind::kSequence) {
    ValueType item_type = value->type();
    item_type.sequence = false;
    for (const Value& item : value->items()) {
      if (!HasType(item, item_type))
        return Invalid("input \"", spec.name, "\" holds a ", item.type(),
                       ", but must be ", spec.type);
    }
  }
  // Exporters write an empty shape for "unknown" as well as for a scalar.
  if (!value->is_tensor() || !spec.shape || spec.shape->empty())
    return absl::OkStatus();
  const Shape& shape = value->tensor().shape();
  if (absl::c_equal(*spec.shape, shape, [](const Dimension& dim, int64_t size) {
        return dim.size < 0 || dim.size == size;
      }))
    return absl::OkStatus();
  return Invalid("input \"", spec.name, "\" has shape ", ShapeString(shape),
                 ", but must be ", DeclaredShapeString(*spec.shape));
}

bool AnyOverlap(absl::Span<const Value* const> inputs,
                absl::Span<const Value> outputs,
                absl::Span<const int> in_place) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tensor()) continue;
    const auto overlaps = [&](const Value& other) {
      return Overlap(outputs[i].tensor(), other.tensor());
    };
    if (absl::c_any_of(outputs.first(i), overlaps)) return true;
    for (int input = 0; input < std::ssize(inputs); ++input) {
      if (overlaps(*inputs[input]) &&
          !(input == in_place[i] &&
            Same(outputs[i].tensor(), inputs[input]->tensor())))
        return true;
    }
  }
  return false;
}

absl::Status Unshare(Value& result) {
  if (result.is_tensor() && result.tensor().owner().use_count() == 1)
    return absl::OkStatus();
  // Only tensors are handed out for writing.
  if (result.type().is_map()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(result, result.Clone());
  return absl::OkStatus();
}

absl::Status CopyInto(std::string_view name, const Value& result,
                      const Tensor& destination) {
  const Tensor& tensor = result.tensor();
  if (tensor.type() != destination.type() ||
      tensor.shape() != destination.shape()) {
    return Invalid("output \"", name, "\" is ", result.type(), " of shape ",
                   ShapeString(tensor.shape()),
                   ", but the tensor given for it is ",
                   ValueType(destination.type()), " of shape ",
                   ShapeString(destination.shape()));
  }
  if (tensor.data() != destination.data())
    CopyElements(tensor, 0, destination, 0, tensor.size());
  return absl::OkStatus();
}

}  // namespace ortolan
