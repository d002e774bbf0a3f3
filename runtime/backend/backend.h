#ifndef ORTOLAN_RUNTIME_BACKEND_BACKEND_H_
#define ORTOLAN_RUNTIME_BACKEND_BACKEND_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/backend/kernel.h"
#include "runtime/ir/graph.h"

namespace ortolan {

enum class Precision : uint8_t { kFloat32, kBfloat16 };

struct BackendOptions {
  int threads = 1;
  // kBfloat16 allows products and convolutions to round their operands.
  Precision precision = Precision::kFloat32;
  // Whether Lower may merge nodes. If not, it does only what its kernels need.
  bool fuse = true;
};

// A node that wants a kernel. Valid during the call that it is passed to.
class KernelRequest {
 public:
  KernelRequest(const Graph& graph, const Node& node,
                const BackendOptions& options)
      : graph_(graph), node_(node), options_(options) {}

  const Node& node() const { return node_; }
  const BackendOptions& options() const { return options_; }
  int num_inputs() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int i) const { return node_.input(i) != kNoValue; }
  bool has_output(int i) const { return node_.output(i) != kNoValue; }
  // Undefined for an omitted one.
  DataType type(int i) const { return ElementType(node_.input(i)); }
  DataType output_type(int i) const { return ElementType(node_.output(i)); }
  // Null unless the input is constant. Infer has not seen its shape yet.
  const Tensor* constant(int i) const {
    return graph_.constant(node_.input(i));
  }

  // A refusal unless the input is omitted or has this type.
  absl::Status RequireType(int i, DataType wanted) const;

 private:
  DataType ElementType(ValueId id) const {
    return id == kNoValue ? DataType::kUndefined
                          : graph_.value(id).type.element;
  }

  const Graph& graph_;
  const Node& node_;
  const BackendOptions& options_;
};

// A set of kernels on host memory. Each session has its own instance, which
// outlives its kernels, and calls it from one thread while it is created.
class Backend {
 public:
  virtual ~Backend() = default;

  // Folds the constants that a rewrite has exposed, deferred ones included.
  using FoldFunction = absl::FunctionRef<absl::Status(Graph&)>;

  // Rewrites one graph, without its subgraphs, into the backend's own operators
  // and layouts.
  virtual absl::Status Lower(Graph& /*graph*/, FoldFunction /*fold*/) {
    return absl::OkStatus();
  }

  // An Unimplemented error is a refusal, whose message gives the reason; the
  // fallback is then asked. Any other error fails the session.
  virtual absl::StatusOr<Kernel> CreateKernel(const KernelRequest& request) = 0;
};

// The backends that a session can choose from.
class BackendRegistry {
 public:
  using Factory =
      std::function<std::unique_ptr<Backend>(const BackendOptions&)>;
  struct Instance {
    std::string name;
    std::unique_ptr<Backend> backend;
  };

  // `fallback` names the backend that takes the nodes this one refuses.
  void Add(std::string name, Factory factory, std::string fallback = "");
  std::vector<std::string> names() const;
  // The named backend, followed by its fallbacks.
  absl::StatusOr<std::vector<Instance>> Instantiate(
      std::string_view name, const BackendOptions& options) const;

 private:
  struct Entry {
    Factory factory;
    std::string fallback;
  };
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BACKEND_BACKEND_H_
