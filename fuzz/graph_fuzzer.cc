// Builds a valid float graph from the fuzzer's bytes, and compares the
// optimised default backend with the unoptimised reference.

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "backends/builtin_backends.h"
#include "runtime/session/session.h"

namespace ortolan {
namespace {

constexpr size_t kMemoryLimit = 1 << 19;
// For the rare graph whose tensors are large enough to be worked on in blocks.
constexpr size_t kLargeMemoryLimit = 1 << 22;
// Larger values are dropped, so that one absolute tolerance suits the graph.
constexpr float kLargestValue = 100;

using Ints = std::vector<int64_t>;

// Each node is first run alone on the reference backend, and left out if that
// fails. So the graph is valid, and the expected values are known.
class GraphMaker {
 public:
  explicit GraphMaker(FuzzedDataProvider& bytes) : bytes_(bytes) {
    model_.opsets[""] = 23;
    Shape shape(Between(2, 4));
    for (int64_t& dim : shape) dim = Between(1, 18);
    const int64_t kind = Between(0, 255);
    // Deep enough for the methods that only large weights get.
    if (kind % 16 == 15)
      shape = {1, Between(4, 64), Between(1, 4), Between(64, 200)};
    if (kind == 200) {
      shape = {Between(1, 2), Between(300, 450), Between(110, 140)};
      memory_limit_ = kLargeMemoryLimit;
    }
    last_ = Operand(shape, /*constant=*/false);
    for (int count = Between(1, 8); count > 0; --count) AddNode();
    model_.graph.outputs.push_back({.name = last_});
  }

  size_t nodes() const { return model_.graph.nodes.size(); }

  void Compare() {
    const absl::StatusOr<Session> session = Session::FromSpec(
        model_, BuiltinBackends(),
        {.backend = "onednn", .threads = static_cast<int>(Between(1, 3))});
    std::vector<NamedValue> inputs;
    for (const ValueSpec& input : model_.graph.inputs)
      inputs.push_back({input.name, values_[input.name]});
    const absl::StatusOr<std::vector<Value>> outputs =
        session.ok() ? session->Run(inputs) : session.status();
    if (!outputs.ok()) Fail(outputs.status().ToString());
    for (size_t i = 0; i < outputs->size(); ++i) {
      const Tensor& expected = values_[model_.graph.outputs[i].name];
      const Tensor& actual = (*outputs)[i].tensor();
      const auto close = [this](float a, float b) {
        return std::abs(a - b) <= 1e-3f * largest_;
      };
      if (actual.shape() != expected.shape() ||
          !std::ranges::equal(actual.span<float>(), expected.span<float>(),
                              close))
        Fail("the backends differ");
    }
  }

 private:
  int64_t Between(int64_t low, int64_t high) {
    return bytes_.ConsumeIntegralInRange(low, high);
  }
  Ints List(size_t count, int64_t low, int64_t high) {
    Ints list(count);
    for (int64_t& entry : list) entry = Between(low, high);
    return list;
  }

  std::string Store(Tensor tensor, bool constant) {
    std::string name = absl::StrCat("v", values_.size());
    if (constant) {
      model_.graph.initializers.push_back({name, tensor});
    } else {
      model_.graph.inputs.push_back(
          {name, DataType::kFloat, std::vector<Dimension>(tensor.rank())});
    }
    values_[name] = std::move(tensor);
    return name;
  }
  std::string Constant(const Ints& values) {
    return Store(Tensor::Vector<int64_t>(values), true);
  }
  std::string Operand(const Shape& shape, bool constant, float scale = 1) {
    std::vector<float> values(NumElements(shape));
    for (float& value : values)
      value = scale * std::uniform_real_distribution<float>(-1, 1)(random_);
    return Store(Tensor::Of<float>(shape, values), constant);
  }
  std::string Operand(const Shape& shape, float scale = 1) {
    return Operand(shape, Between(0, 3) > 0, scale);
  }

  // An earlier value, or a new one that broadcasts to `shape`.
  std::string Partner(Shape shape) {
    if (bytes_.ConsumeBool() && !model_.graph.nodes.empty())
      return model_.graph.nodes[Between(0, model_.graph.nodes.size() - 1)]
          .outputs[0];
    shape.erase(shape.begin(), shape.begin() + Between(0, shape.size()));
    for (int64_t& dim : shape) dim = bytes_.ConsumeBool() ? 1 : dim;
    return Operand(shape);
  }

  void AddWindowed(const Shape& x) {
    if (x.size() < 3 || x.size() > 5 || x[1] > 64) return;
    const size_t axes = x.size() - 2;
    const Ints kernel = List(axes, 1, 7);
    Attributes window = {{"kernel_shape", kernel},
                         {"pads", List(2 * axes, 0, 2)}};
    if (bytes_.ConsumeBool()) window["strides"] = List(axes, 1, 3);
    if (bytes_.ConsumeBool()) window["dilations"] = List(axes, 1, 2);
    const std::string op = bytes_.PickValueInArray(
        {"Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"});
    if (op.ends_with("Pool")) {
      window["ceil_mode"] = Between(0, 1);
      return Try(op, {last_}, window);
    }
    const int64_t group =
        bytes_.PickValueInArray<int64_t>({1, 1, 2, std::max<int64_t>(x[1], 1)});
    const int64_t filters = group > 2 ? 1 : Between(1, 35);
    Shape weights = op == "Conv" ? Shape{group * filters, x[1] / group}
                                 : Shape{x[1], filters};
    weights.insert(weights.end(), kernel.begin(), kernel.end());
    window["group"] = group;
    Try(op,
        {last_, Operand(weights, 0.3f),
         bytes_.ConsumeBool() ? Operand({group * filters}) : ""},
        window);
  }

  void AddAttention(const Shape& x) {
    if (x.size() != 4 || NumElements(x) > 4096) return;
    const int64_t keys = Between(1, 20);
    const std::string values =
        Operand({x[0], x[1], keys, Between(1, 20)}, false);
    if (bytes_.ConsumeBool())
      return Try("Attention",
                 {last_, Operand({x[0], x[1], keys, x[3]}, false), values,
                  Operand({x[2], keys})},
                 {{"is_causal", Between(0, 1)}});
    Try("MatMul", {last_, Operand({x[0], x[1], x[3], keys}, false, 0.3f)});
    Try("Add", {last_, Partner(values_[last_].shape())});
    Try("Softmax", {last_});
    Try("MatMul", {last_, values});
  }

  void AddNormalization(const Shape& x) {
    if (x.size() < 2) return;
    std::vector<std::string> inputs = {last_, Operand({x[1]}), Operand({x[1]})};
    Attributes attributes = {{"epsilon", 2.0f}};
    const std::string op = bytes_.PickValueInArray(
        {"BatchNormalization", "GroupNormalization", "InstanceNormalization"});
    if (op == "GroupNormalization") attributes["num_groups"] = Between(1, 4);
    while (op == "BatchNormalization" && inputs.size() < 5)
      inputs.push_back(Operand({x[1]}));
    Try(op, inputs, attributes);
  }

  void AddResize(const Shape& x) {
    Ints sizes(x.begin(), x.end());
    for (size_t axis = 2; axis < x.size(); ++axis) sizes[axis] = Between(1, 24);
    Try("Resize", {last_, "", "", Constant(sizes)},
        {{"mode", bytes_.PickValueInArray({"nearest", "linear", "cubic"})},
         {"coordinate_transformation_mode",
          bytes_.PickValueInArray(
              {"half_pixel", "align_corners", "asymmetric"})}});
  }

  void AddNode() {
    const Shape x = values_[last_].shape();
    if (x.empty()) return;
    const int64_t axis = Between(-std::ssize(x), std::ssize(x) - 1);
    Ints order(x.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < order.size(); ++i)
      std::swap(order[i], order[Between(0, i)]);
    switch (Between(0, 19)) {
      case 0:
        return Try(bytes_.PickValueInArray(
                       {"Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish",
                        "LeakyRelu", "Abs", "Erf", "Softplus", "Elu", "Sin",
                        "Mish", "GlobalAveragePool", "GlobalMaxPool"}),
                   {last_});
      case 1:
      case 2:
        return Try(bytes_.PickValueInArray(
                       {"Add", "Sub", "Mul", "Max", "Min", "PRelu"}),
                   {last_, Partner(x)});
      case 3:
      case 4:
        return AddWindowed(x);
      case 5:
        return x.back() > 512
                   ? void()
                   : Try(bytes_.PickValueInArray({"MatMul", "Gemm"}),
                         {last_, Operand({x.back(), Between(1, 150)}, 0.3f)});
      case 6:
        return AddAttention(x);
      case 7:
        return Try("Transpose", {last_}, {{"perm", order}});
      case 8:
        return Try(
            bytes_.PickValueInArray({"Softmax", "LogSoftmax", "Flatten"}),
            {last_}, {{"axis", axis}});
      case 9:
        return Try(
            bytes_.PickValueInArray({"LayerNormalization", "RMSNormalization"}),
            {last_, Partner(x)}, {{"axis", axis}, {"epsilon", 0.5f}});
      case 10:
        return Try(bytes_.PickValueInArray(
                       {"ReduceMean", "ReduceMax", "ReduceSum", "ReduceL2"}),
                   {last_, Constant(List(Between(1, 2), -3, 2))},
                   {{"keepdims", Between(0, 1)}});
      case 11:
        return Try("Concat", {last_, Partner(x)}, {{"axis", axis}});
      case 12:
        return Try("Slice", {last_, Constant({Between(-5, 5)}),
                             Constant({Between(-20, 20)}), Constant({axis}),
                             Constant({Between(-2, 2)})});
      case 13:
        return AddNormalization(x);
      case 14:
        return AddResize(x);
      case 15:
        return Try("Gather", {last_, Constant(List(Between(1, 9), -2, 1))},
                   {{"axis", axis}});
      case 16:
        return Try(bytes_.PickValueInArray({"Tile", "Expand"}),
                   {last_, Constant(List(x.size(), 1, 2))});
      case 17:
        return Try("Reshape", {last_, Constant(List(Between(1, 4), -1, 2))});
      case 18:
        return Try("CumSum", {last_, Store(Tensor::Scalar(axis), true)},
                   {{"reverse", Between(0, 1)}, {"exclusive", Between(0, 1)}});
      default:
        return Try("Pad", {last_, Constant(List(2 * x.size(), 0, 1))},
                   {{"mode", bytes_.PickValueInArray(
                                 {"constant", "edge", "reflect"})}});
    }
  }

  void Try(std::string op_type, std::vector<std::string> inputs,
           Attributes attributes = {}) {
    const std::string name = absl::StrCat("v", values_.size());
    ModelSpec alone{.opsets = model_.opsets};
    alone.graph.nodes = {{.op_type = std::move(op_type),
                          .inputs = inputs,
                          .outputs = {name},
                          .attributes = std::move(attributes)}};
    alone.graph.outputs = {{.name = name}};
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (const std::string& input : inputs) {
      if (!input.empty())
        alone.graph.initializers.push_back({input, values_[input]});
    }
    const absl::StatusOr<Session> session = Session::FromSpec(
        alone, BuiltinBackends(),
        {.backend = "reference",
         .threads = 1,
         .optimization = Optimization::kNone,
         .memory = std::make_shared<MemoryBudget>(memory_limit_)});
    const absl::StatusOr<std::vector<Value>> outputs =
        session.ok() ? session->Run({}) : session.status();
    if (!outputs.ok()) return;
    const Tensor& result = outputs->front().tensor();
    if (!std::ranges::all_of(result.span<float>(), [](float value) {
          return std::abs(value) <= kLargestValue;
        }))
      return;
    for (float value : result.span<float>())
      largest_ = std::max(largest_, std::abs(value));
    values_[last_ = name] = result;
    model_.graph.nodes.push_back(alone.graph.nodes[0]);
    if (Between(0, 7) == 7) model_.graph.outputs.push_back({.name = name});
  }

  [[noreturn]] void Fail(const std::string& reason) {
    std::string text = reason + "\n";
    for (const NodeSpec& node : model_.graph.nodes) {
      absl::StrAppend(&text, node.outputs[0],
                      ShapeString(values_[node.outputs[0]].shape()), " = ",
                      node.op_type);
      for (const std::string& input : node.inputs)
        absl::StrAppend(&text, " ", input, ShapeString(values_[input].shape()));
      text += "\n";
    }
    std::fputs(text.c_str(), stderr);
    std::abort();
  }

  FuzzedDataProvider& bytes_;
  std::minstd_rand random_;
  ModelSpec model_;
  std::map<std::string, Tensor> values_;
  std::string last_;
  float largest_ = 1;
  size_t memory_limit_ = kMemoryLimit;
};

// Now and then, says how many inputs came to a comparison of something.
void Count(size_t nodes) {
  static size_t inputs = 0;
  static size_t graphs = 0;
  static size_t all_nodes = 0;
  graphs += nodes > 0;
  all_nodes += nodes;
  if (++inputs >= 1024 && std::has_single_bit(inputs))
    std::fprintf(stderr,
                 "%zu of %zu inputs ran a graph to its end, %zu nodes in all\n",
                 graphs, inputs, all_nodes);
}

}  // namespace
}  // namespace ortolan

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider bytes(data, size);
  ortolan::GraphMaker maker(bytes);
  maker.Compare();
  ortolan::Count(maker.nodes());
  return 0;
}
