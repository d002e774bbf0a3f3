// Mutates a model field by field. The prebuilt protobuf gives the fuzzer no
// coverage, so blind changes to the bytes would rarely get past it.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "onnx/defs/schema.h"
#include "onnx/onnx_pb.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed)
      : model_(model), random_(seed) {}

  void Mutate() {
    Collect(*model_.mutable_graph());
    for (onnx::FunctionProto& function : *model_.mutable_functions())
      Collect(*function.mutable_node());
    const size_t choice = Below(26);
    if (choice == 0 && model_.opset_import_size() > 0)
      return Pick(*model_.mutable_opset_import()).set_version(1 + Below(27));
    if (choice == 1) return ToggleOverridable(*model_.mutable_graph());
    if (choice == 2) return Retype();
    // The fuzzer reads its session options from these bits.
    if (choice < 5) return model_.set_model_version(Below(1 << 16));
    if (choice == 5 && !values_.empty()) return Mutate(*Pick(values_));
    if (choice == 6 && !sparse_.empty()) return MutateDims(*Pick(sparse_));
    if (choice < 14 && !tensors_.empty()) return Mutate(*Pick(tensors_));
    if (!nodes_.empty()) Mutate(*Pick(nodes_));
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  template <typename List>
  auto Pick(List& list) -> decltype(list[0]) {
    return list[Below(list.size())];
  }

  int64_t Integer() {
    static constexpr int64_t kEdges[] = {
        INT64_MIN, INT64_MIN + 1, INT64_MAX,        INT64_MAX / 2 + 1,
        INT32_MIN, INT32_MAX,     int64_t{1} << 32, int64_t{1} << 47,
        64,        1000};
    return Below(5) == 0 ? kEdges[Below(std::size(kEdges))]
                         : static_cast<int64_t>(Below(12)) - 3;
  }

  float Real() {
    static constexpr float kEdges[] = {NAN,    INFINITY, -INFINITY, 3e38f,
                                       -3e38f, 1e-40f,   1e9f,      0};
    return Below(2) == 0 ? kEdges[Below(std::size(kEdges))]
                         : static_cast<float>(Integer()) / 2;
  }

  void Collect(onnx::GraphProto& graph) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer())
      tensors_.push_back(&tensor);
    for (onnx::SparseTensorProto& sparse :
         *graph.mutable_sparse_initializer()) {
      sparse_.push_back(&sparse);
      tensors_.push_back(sparse.mutable_values());
      tensors_.push_back(sparse.mutable_indices());
    }
    for (auto* values : {graph.mutable_input(), graph.mutable_output()}) {
      for (onnx::ValueInfoProto& value : *values) values_.push_back(&value);
    }
    Collect(*graph.mutable_node());
  }

  void Collect(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
    for (onnx::NodeProto& node : nodes) {
      nodes_.push_back(&node);
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) Collect(*attribute.mutable_g());
      }
    }
  }

  template <typename List, typename Make>
  void MutateList(List& list, Make make) {
    const size_t choice = list.empty() ? 0 : Below(6);
    if (choice == 0) return list.Add(make());
    if (choice == 1) return list.RemoveLast();
    Pick(list) = make();
  }

  // Turns an initializer from a constant into an input with a default, or back.
  void ToggleOverridable(onnx::GraphProto& graph) {
    if (graph.initializer().empty()) return;
    const std::string name = Pick(*graph.mutable_initializer()).name();
    auto& inputs = *graph.mutable_input();
    const auto found =
        std::ranges::find(inputs, name, &onnx::ValueInfoProto::name);
    found != inputs.end() ? static_cast<void>(inputs.erase(found))
                          : graph.add_input()->set_name(name);
  }

  // Gives all the tensors of one element type another.
  void Retype() {
    if (tensors_.empty()) return;
    const int from = Pick(tensors_)->data_type();
    const int to = static_cast<int>(1 + Below(26));
    for (onnx::TensorProto* tensor : tensors_) {
      if (tensor->data_type() != from) continue;
      tensor->set_data_type(to);
      FitPayload(*tensor);
    }
  }

  // Repeats or cuts the raw bytes to suit the shape and the type.
  static void FitPayload(onnx::TensorProto& tensor) {
    static constexpr int kBits[] = {8, 32, 8,  8,  16, 16, 32,  64, 0,
                                    8, 16, 64, 32, 64, 64, 128, 16, 8,
                                    8, 8,  8,  4,  4,  4,  8,   2,  2};
    constexpr double kMostElements = 2048;
    double count = 1;
    for (int64_t dim : tensor.dims()) count *= static_cast<double>(dim);
    if (!(count >= 0 && count <= kMostElements) ||
        static_cast<size_t>(tensor.data_type()) >= std::size(kBits))
      return;
    const std::string old =
        tensor.raw_data().empty() ? std::string(1, '\0') : tensor.raw_data();
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize((static_cast<size_t>(count) * kBits[tensor.data_type()] + 7) /
                 8);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = old[i % old.size()];
    if (tensor.data_type() != onnx::TensorProto::STRING) return;
    while (tensor.string_data_size() < count) tensor.add_string_data("a 1");
    while (tensor.string_data_size() > count)
      tensor.mutable_string_data()->RemoveLast();
  }

  template <typename T>
  void Overwrite(std::string& bytes, T value) {
    if (bytes.size() >= sizeof(T))
      std::memcpy(&bytes[Below(bytes.size() / sizeof(T)) * sizeof(T)], &value,
                  sizeof(T));
  }

  int64_t Size() {
    if (Below(10) == 0) return Integer();
    return static_cast<int64_t>(Below(Below(5) == 0 ? 70 : 6));
  }

  void MutateDims(auto& tensor) {
    MutateList(*tensor.mutable_dims(), [this] { return Size(); });
  }

  // The name of any value, in view or not, or none.
  std::string Name() {
    const size_t choice = Below(4);
    if (choice == 0 && !values_.empty()) return Pick(values_)->name();
    if (choice == 1 && !tensors_.empty()) return Pick(tensors_)->name();
    if (choice == 2 && !nodes_.empty()) {
      auto& outputs = *Pick(nodes_)->mutable_output();
      if (!outputs.empty()) return Pick(outputs);
    }
    return "";
  }

  void Mutate(onnx::ValueInfoProto& value) {
    if (Below(4) == 0) return value.set_name(Name());
    onnx::TypeProto::Tensor& type =
        *value.mutable_type()->mutable_tensor_type();
    if (Below(4) == 0) return type.set_elem_type(static_cast<int>(Below(28)));
    MutateList(*type.mutable_shape()->mutable_dim(), [this] {
      onnx::TensorShapeProto::Dimension dim;
      dim.set_dim_value(Size());
      return dim;
    });
  }

  void Mutate(onnx::TensorProto& tensor) {
    if (Below(2) == 0) {
      MutateDims(tensor);
      return FitPayload(tensor);
    }
    std::string& bytes = *tensor.mutable_raw_data();
    if (tensor.data_type() == onnx::TensorProto::FLOAT)
      return Overwrite(bytes, Real());
    if (tensor.data_type() == onnx::TensorProto::INT32)
      return Overwrite(bytes, static_cast<int32_t>(Integer()));
    Overwrite(bytes, Integer());
  }

  void Mutate(onnx::NodeProto& node) {
    const size_t choice = Below(10);
    if (choice == 0)
      return MutateList(*node.mutable_input(), [this] { return Name(); });
    if (choice == 1)
      return MutateList(*node.mutable_output(), [this] {
        return Below(2) == 0 ? std::string() : ShowOutput();
      });
    if (choice == 2) return Reassign(node);
    if (choice < 5 || node.attribute().empty()) return AddAttribute(node);
    if (choice == 5) return node.mutable_attribute()->RemoveLast();
    Mutate(Pick(*node.mutable_attribute()));
  }

  std::string ShowOutput() {
    std::string name = "extra" + std::to_string(model_.graph().output_size());
    model_.mutable_graph()->add_output()->set_name(name);
    return name;
  }

  // Gives the node another operator, and keeps the attributes that it has too.
  void Reassign(onnx::NodeProto& node) {
    static const auto* const schemas =
        new std::vector(onnx::OpSchemaRegistry::get_all_schemas());
    const onnx::OpSchema& schema = Pick(*schemas);
    node.set_domain(schema.domain());
    node.set_op_type(schema.Name());
    auto& attributes = *node.mutable_attribute();
    for (auto each = attributes.begin(); each != attributes.end();) {
      each = schema.attributes().contains(each->name())
                 ? each + 1
                 : attributes.erase(each);
    }
  }

  void AddAttribute(onnx::NodeProto& node) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(
        node.op_type(), static_cast<int>(1 + Below(27)), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    const auto& [name, known] = *std::next(schema->attributes().begin(),
                                           Below(schema->attributes().size()));
    if (std::ranges::find(node.attribute(), name,
                          &onnx::AttributeProto::name) !=
        node.attribute().end())
      return;
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute = known.default_value;
    attribute.set_name(name);
    attribute.set_type(known.type);
    for (size_t i = Below(5); i > 0; --i) Mutate(attribute);
  }

  void Mutate(onnx::AttributeProto& attribute) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.set_i(Integer());
      case onnx::AttributeProto::FLOAT:
        return attribute.set_f(Real());
      case onnx::AttributeProto::INTS:
        return MutateList(*attribute.mutable_ints(),
                          [this] { return Integer(); });
      case onnx::AttributeProto::FLOATS:
        return MutateList(*attribute.mutable_floats(),
                          [this] { return Real(); });
      case onnx::AttributeProto::STRING:
        return attribute.set_s(Text(attribute.s()));
      case onnx::AttributeProto::STRINGS:
        return MutateList(*attribute.mutable_strings(), [&] {
          return Text(attribute.strings().empty() ? "" : attribute.strings(0));
        });
      default:
        return;
    }
  }

  // libFuzzer's own mutations know the strings that the code compares with.
  static std::string Text(std::string text) {
    const size_t size = text.size();
    text.resize(size + 24);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size,
                                 text.size()));
    return text;
  }

  onnx::ModelProto& model_;
  std::mt19937 random_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::SparseTensorProto*> sparse_;
  std::vector<onnx::ValueInfoProto*> values_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  constexpr unsigned kBlindShare = 8;
  onnx::ModelProto model;
  if (seed % kBlindShare != 0 &&
      model.ParseFromArray(data, static_cast<int>(size))) {
    Mutator(model, seed).Mutate();
    if (model.ByteSizeLong() <= max_size &&
        model.SerializeToArray(data, static_cast<int>(max_size)))
      return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
