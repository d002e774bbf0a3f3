#include "runtime/import/survey.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"
#include "runtime/import/node_order.h"

namespace ortolan {
namespace {

// About what a copy takes in memory.
int64_t BytesOf(const std::string& text) {
  return static_cast<int64_t>(sizeof(std::string) + text.size());
}
int64_t BytesOf(const ValueSpec& value) { return BytesOf(value.name); }
int64_t BytesOf(const NamedTensor& named) { return BytesOf(named.name); }
int64_t BytesOf(const Tensor& tensor) {
  return static_cast<int64_t>(tensor.byte_size());
}
template <typename T>
int64_t BytesOf(const std::vector<T>& list) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<int64_t>(list.size() * sizeof(T));
  } else {
    int64_t bytes = 0;
    for (const T& item : list) bytes += BytesOf(item);
    return bytes;
  }
}
// Graphs are shared, and so are tensors until an operator reads them.
int64_t BytesOf(const Attribute& attribute, bool copies_tensors) {
  return std::visit(
      absl::Overload{
          [&](const Tensor& tensor) {
            return copies_tensors ? BytesOf(tensor) : 0;
          },
          [](const std::string& text) { return BytesOf(text); },
          []<typename T>(const std::vector<T>& list) { return BytesOf(list); },
          [](const auto&) { return int64_t{0}; }},
      attribute);
}

const GraphSpec* GraphOf(const Attribute& attribute) {
  const auto* graph = std::get_if<std::shared_ptr<const GraphSpec>>(&attribute);
  return graph != nullptr ? graph->get() : nullptr;
}

// Follows calls and attribute references as the builder will.
class Surveyor {
 public:
  explicit Surveyor(OperatorResolver& resolver) : resolver_(resolver) {}

  absl::Status Run(const ModelSpec& model) {
    ABSL_RETURN_IF_ERROR(Visit(model.graph, {model.opsets}, 0));
    if (unsupported_.empty()) return absl::OkStatus();
    const auto append = [](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.first, ", in node \"", entry.second, "\"");
    };
    return Unsupported("the model has unsupported operators: ",
                       absl::StrJoin(unsupported_, "; ", append));
  }

 private:
  struct Size {
    int64_t nodes = 0;
    int64_t bytes = 0;
  };
  // The attributes of a call that can change its size: graphs and large values.
  using Arguments = std::map<std::string_view, const Attribute*>;
  struct Frame {
    const Opsets& opsets;
    Arguments arguments;
    bool inlined = false;
  };

  absl::Status Add(Size size) {
    total_ = {total_.nodes + size.nodes, total_.bytes + size.bytes};
    if (total_.nodes <= kMaxNodes && total_.bytes <= kMaxInlinedBytes)
      return absl::OkStatus();
    return Invalid(
        "with its functions inlined, the model is above the limit of ",
        total_.nodes > kMaxNodes
            ? absl::StrCat(kMaxNodes, " nodes")
            : absl::StrCat(kMaxInlinedBytes, " bytes of names and attributes"));
  }

  absl::Status Visit(const GraphSpec& graph, const Frame& frame, int depth) {
    if (depth > kMaxNesting)
      return Invalid("subgraphs and functions nest deeper than the limit of ",
                     kMaxNesting);
    if (frame.inlined)
      total_.bytes += BytesOf(graph.inputs) + BytesOf(graph.outputs) +
                      BytesOf(graph.intermediates) +
                      BytesOf(graph.initializers);
    for (const NodeSpec& node : graph.nodes)
      ABSL_RETURN_IF_ERROR(Visit(node, frame, depth));
    return absl::OkStatus();
  }

  absl::Status Visit(const NodeSpec& node, const Frame& frame, int depth) {
    const absl::StatusOr<const ResolvedOperator*> resolved =
        resolver_.Resolve(node, frame.opsets);
    if (absl::IsUnimplemented(resolved.status())) {
      unsupported_.emplace(resolved.status().message(), NameOf(node));
    } else if (!resolved.ok()) {
      return WithContext(LabelOf(node), resolved.status());
    }
    const FunctionSpec* function =
        resolved.ok() ? (*resolved)->function : nullptr;

    int64_t bytes = BytesOf(node.name) + BytesOf(node.op_type) +
                    BytesOf(node.inputs) + BytesOf(node.outputs);
    Arguments arguments;
    for (const auto& [name, given] : node.attributes) {
      const Attribute* attribute = &given;
      if (const auto* reference = std::get_if<AttributeReference>(&given)) {
        const auto found = frame.arguments.find(reference->name);
        if (found != frame.arguments.end()) attribute = found->second;
      }
      bytes +=
          BytesOf(name) + BytesOf(*attribute, function == nullptr &&
                                                  node.op_type != "Constant");
      if (function != nullptr) {
        Pass(name, *attribute, arguments);
      } else if (const GraphSpec* graph = GraphOf(*attribute)) {
        ABSL_RETURN_IF_ERROR(Visit(*graph, frame, depth + 1));
      }
    }
    ABSL_RETURN_IF_ERROR(Add({1, frame.inlined ? bytes : 0}));
    if (function == nullptr) return absl::OkStatus();

    const int64_t nodes_before = total_.nodes;
    ABSL_RETURN_IF_ERROR(Call(*function, std::move(arguments), depth + 1));
    // The call's name goes before each name inside.
    return Add({0, (total_.nodes - nodes_before) * std::ssize(NameOf(node))});
  }

  static void Pass(std::string_view name, const Attribute& attribute,
                   Arguments& arguments) {
    constexpr int64_t kLarge = 1024;
    if (GraphOf(attribute) != nullptr || BytesOf(attribute, true) >= kLarge)
      arguments.emplace(name, &attribute);
  }

  absl::Status Call(const FunctionSpec& function, Arguments arguments,
                    int depth) {
    // Only without arguments is a function always the same size, and does a
    // call from within itself prove that there is no end.
    const bool plain = arguments.empty();
    if (plain) {
      const auto [known, added] = sizes_.try_emplace(&function);
      if (!added && !known->second)
        return Invalid("function \"", function.name, "\" is recursive");
      if (!added) return Add(*known->second);
    }
    const Size before = total_;
    for (const auto& [name, attribute] : function.defaults) {
      total_.bytes += BytesOf(name) + BytesOf(attribute, false);
      Pass(name, attribute, arguments);
    }
    ABSL_RETURN_IF_ERROR(Visit(
        function.body, {function.opsets, std::move(arguments), true}, depth));
    if (plain)
      sizes_[&function] = {total_.nodes - before.nodes,
                           total_.bytes - before.bytes};
    return absl::OkStatus();
  }

  OperatorResolver& resolver_;
  Size total_;
  // Empty while the function is being visited.
  std::map<const FunctionSpec*, std::optional<Size>> sizes_;
  // The first node of each unsupported operator.
  std::map<std::string, std::string> unsupported_;
};

}  // namespace

absl::Status Survey(const ModelSpec& model, OperatorResolver& resolver) {
  return Surveyor(resolver).Run(model);
}

}  // namespace ortolan
