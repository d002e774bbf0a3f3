#include "abi/plugin/graph_reader.h"

#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "abi/objects/value.h"
#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"

namespace ortolan::plugin {
namespace {

std::string DomainName(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? "" : domain);
}

absl::StatusOr<std::string> ReadBytes(const Host& host,
                                      const OrtOpAttr* attribute,
                                      OrtOpAttrType type) {
  size_t size = 0;
  // Asking for the size fails unless it is zero.
  if (host.Check(host->ReadOpAttr(attribute, type, nullptr, 0, &size)).ok())
    return "";
  std::string bytes(size, '\0');
  ABSL_RETURN_IF_ERROR(
      host.Check(host->ReadOpAttr(attribute, type, bytes.data(), size, &size)));
  return bytes;
}

template <typename T>
std::vector<T> AsList(const std::string& bytes) {
  std::vector<T> list(bytes.size() / sizeof(T));
  if (!list.empty())
    std::memcpy(list.data(), bytes.data(), list.size() * sizeof(T));
  return list;
}

absl::StatusOr<Attribute> ReadAttribute(const Host& host,
                                        const OrtOpAttr* attribute) {
  ABSL_ASSIGN_OR_RETURN(
      const auto type,
      host.Get<OrtOpAttrType>(&OrtApi::OpAttr_GetType, attribute));
  if (type == ORT_OP_ATTR_TENSOR) {
    ABSL_ASSIGN_OR_RETURN(
        auto* value,
        host.Get<OrtValue*>(&OrtApi::OpAttr_GetTensorAttributeAsOrtValue,
                            attribute));
    const absl::Cleanup release = [&] { host->ReleaseValue(value); };
    return host.Copy(value);
  }
  if (type == ORT_OP_ATTR_GRAPH)
    return Unsupported(
        "control flow stays with the host, which offers its bodies apart");
  ABSL_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(host, attribute, type));
  switch (type) {
    case ORT_OP_ATTR_INT:
      return AsList<int64_t>(bytes).at(0);
    case ORT_OP_ATTR_FLOAT:
      return AsList<float>(bytes).at(0);
    case ORT_OP_ATTR_STRING:
      return bytes;
    case ORT_OP_ATTR_INTS:
      return AsList<int64_t>(bytes);
    case ORT_OP_ATTR_FLOATS:
      return AsList<float>(bytes);
    case ORT_OP_ATTR_STRINGS: {
      std::vector<std::string> strings = absl::StrSplit(bytes, '\0');
      strings.pop_back();
      return strings;
    }
    default:
      return Unsupported("attributes of type ", type, " cannot be read");
  }
}

absl::StatusOr<bool> IsConstant(const Host& host, const OrtValueInfo* value) {
  return host.Get<bool>(&OrtApi::ValueInfo_IsConstantInitializer, value);
}

}  // namespace

absl::StatusOr<GraphReader> GraphReader::Create(Host host,
                                                const OrtGraph* graph) {
  GraphReader reader(host);
  ABSL_ASSIGN_OR_RETURN(
      reader.ir_version_,
      host.Get<int64_t>(&OrtApi::Graph_GetOnnxIRVersion, graph));
  ABSL_ASSIGN_OR_RETURN(
      reader.nodes_, host.List<const OrtNode*>(&OrtApi::Graph_GetNumNodes,
                                               &OrtApi::Graph_GetNodes, graph));
  ABSL_ASSIGN_OR_RETURN(
      const size_t count,
      host.Get<size_t>(&OrtApi::Graph_GetNumOperatorSets, graph));
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  ABSL_RETURN_IF_ERROR(host.Check(host->Graph_GetOperatorSets(
      graph, domains.data(), versions.data(), count)));
  for (size_t i = 0; i < count; ++i)
    reader.opsets_[DomainName(domains[i])] = static_cast<int>(versions[i]);
  return reader;
}

absl::StatusOr<HostValues> GraphReader::Inputs(const OrtNode* node) const {
  return host_.List<const OrtValueInfo*>(&OrtApi::Node_GetNumInputs,
                                         &OrtApi::Node_GetInputs, node);
}

absl::StatusOr<HostValues> GraphReader::Outputs(const OrtNode* node) const {
  return host_.List<const OrtValueInfo*>(&OrtApi::Node_GetNumOutputs,
                                         &OrtApi::Node_GetOutputs, node);
}

absl::StatusOr<HostValues> GraphReader::Captures(const OrtNode* node) const {
  return host_.List<const OrtValueInfo*>(&OrtApi::Node_GetNumImplicitInputs,
                                         &OrtApi::Node_GetImplicitInputs, node);
}

absl::StatusOr<std::vector<std::string>> GraphReader::Names(
    const HostValues& values) const {
  std::vector<std::string> names(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(
        names[i], host_.Get<const char*>(&OrtApi::GetValueInfoName, values[i]));
  }
  return names;
}

absl::StatusOr<const OrtTensorTypeAndShapeInfo*> GraphReader::TensorInfo(
    const OrtValueInfo* value) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto* info,
      host_.Get<const OrtTypeInfo*>(&OrtApi::GetValueInfoTypeInfo, value));
  ABSL_ASSIGN_OR_RETURN(
      const auto kind,
      host_.Get<ONNXType>(&OrtApi::GetOnnxTypeFromTypeInfo, info));
  if (kind != ONNX_TYPE_TENSOR)
    return Unsupported("an input or output is no tensor");
  return host_.Get<const OrtTensorTypeAndShapeInfo*>(
      &OrtApi::CastTypeInfoToTensorInfo, info);
}

absl::StatusOr<InputShapes> GraphReader::DeclaredInputShapes(
    const OrtGraph* graph) const {
  ABSL_ASSIGN_OR_RETURN(
      const HostValues inputs,
      host_.List<const OrtValueInfo*>(&OrtApi::Graph_GetNumInputs,
                                      &OrtApi::Graph_GetInputs, graph));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names, Names(inputs));
  InputShapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto tensor = TensorInfo(inputs[i]);
    if (!tensor.ok()) continue;
    ABSL_ASSIGN_OR_RETURN(Shape shape, host_.Dimensions(*tensor));
    // An unknown rank looks like a scalar.
    if (!shape.empty()) shapes[names[i]] = std::move(shape);
  }
  return shapes;
}

// Leaves the shape undeclared: inside a graph the host's shapes are only hints,
// and a session would refuse an input that contradicts one.
absl::StatusOr<ValueSpec> GraphReader::Boundary(
    const OrtValueInfo* value) const {
  ABSL_ASSIGN_OR_RETURN(
      const std::string name,
      host_.Get<const char*>(&OrtApi::GetValueInfoName, value));
  ABSL_ASSIGN_OR_RETURN(const auto* tensor, TensorInfo(value));
  ABSL_ASSIGN_OR_RETURN(const DataType type, host_.ElementType(tensor));
  if (type == DataType::kString || capi::IsPacked(type))
    return Unsupported("\"", name, "\" is of type ", type);
  return ValueSpec{name, type};
}

absl::StatusOr<NodeSpec> GraphReader::Node(const OrtNode* node) const {
  NodeSpec spec;
  ABSL_ASSIGN_OR_RETURN(spec.name,
                        host_.Get<const char*>(&OrtApi::Node_GetName, node));
  ABSL_ASSIGN_OR_RETURN(spec.op_type, host_.Get<const char*>(
                                          &OrtApi::Node_GetOperatorType, node));
  ABSL_ASSIGN_OR_RETURN(const char* domain,
                        host_.Get<const char*>(&OrtApi::Node_GetDomain, node));
  spec.domain = DomainName(domain);
  ABSL_ASSIGN_OR_RETURN(const HostValues inputs, Inputs(node));
  ABSL_ASSIGN_OR_RETURN(spec.inputs, Names(inputs));
  ABSL_ASSIGN_OR_RETURN(const HostValues outputs, Outputs(node));
  ABSL_ASSIGN_OR_RETURN(spec.outputs, Names(outputs));
  ABSL_ASSIGN_OR_RETURN(
      const auto attributes,
      host_.List<const OrtOpAttr*>(&OrtApi::Node_GetNumAttributes,
                                   &OrtApi::Node_GetAttributes, node));
  for (const OrtOpAttr* attribute : attributes) {
    ABSL_ASSIGN_OR_RETURN(
        const char* name,
        host_.Get<const char*>(&OrtApi::OpAttr_GetName, attribute));
    ABSL_ASSIGN_OR_RETURN(spec.attributes[name],
                          ReadAttribute(host_, attribute));
  }
  return spec;
}

absl::Status GraphReader::AddConstant(const OrtValueInfo* value,
                                      const std::string& name, int64_t max_size,
                                      GraphSpec& graph) const {
  ABSL_ASSIGN_OR_RETURN(const auto* constant,
                        host_.Get<const OrtValue*>(
                            &OrtApi::ValueInfo_GetInitializerValue, value));
  if (constant == nullptr)
    return Unsupported("constant \"", name, "\" has no value");
  ABSL_ASSIGN_OR_RETURN(const Tensor view, host_.View(constant));
  if (view.size() > max_size) {
    graph.inputs.push_back({name, view.type()});
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(Tensor copy, host_.Copy(constant));
  graph.initializers.push_back({name, std::move(copy)});
  return absl::OkStatus();
}

absl::StatusOr<ModelSpec> GraphReader::Model(
    absl::Span<const OrtNode* const> nodes, const HostValues& inputs,
    const HostValues& outputs, int64_t max_constant_size) const {
  ModelSpec model{.ir_version = ir_version_};
  GraphSpec& graph = model.graph;
  absl::flat_hash_set<const OrtValueInfo*> seen = {nullptr};
  for (const OrtValueInfo* input : inputs) {
    if (input == nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(const bool constant, IsConstant(host_, input));
    if (constant || !seen.insert(input).second) continue;
    ABSL_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), Boundary(input));
  }
  for (const OrtValueInfo* output : outputs) {
    if (output == nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(graph.outputs.emplace_back(), Boundary(output));
  }
  for (const OrtNode* node : nodes) {
    ABSL_ASSIGN_OR_RETURN(NodeSpec spec, Node(node));
    // The host lists every domain it knows, some at versions newer than ours.
    if (const auto opset = opsets_.find(spec.domain); opset != opsets_.end())
      model.opsets.insert(*opset);
    ABSL_ASSIGN_OR_RETURN(const HostValues arguments, Inputs(node));
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!seen.insert(arguments[i]).second) continue;
      ABSL_ASSIGN_OR_RETURN(const bool constant,
                            IsConstant(host_, arguments[i]));
      if (constant)
        ABSL_RETURN_IF_ERROR(AddConstant(arguments[i], spec.inputs[i],
                                         max_constant_size, graph));
    }
    graph.nodes.push_back(std::move(spec));
  }
  return model;
}

}  // namespace ortolan::plugin
