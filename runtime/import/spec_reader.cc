#include "runtime/import/spec_reader.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "runtime/base/status.h"
#include "runtime/import/sparse_limit.h"

namespace ortolan {
namespace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;
using Proto = onnx::AttributeProto;

std::string DomainName(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

Opsets ReadOpsets(const Repeated<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    opsets[DomainName(entry.domain())] = static_cast<int>(std::clamp<int64_t>(
        entry.version(), 0, std::numeric_limits<int>::max()));
  }
  return opsets;
}

// Peels optional, sequence and map off, in that order, down to the tensor.
absl::Status ReadType(const onnx::TypeProto& proto, ValueSpec& spec) {
  spec.denotation = proto.denotation();
  const onnx::TypeProto* type = &proto;
  spec.type.optional = type->has_optional_type();
  if (spec.type.optional) type = &type->optional_type().elem_type();
  spec.type.sequence = type->has_sequence_type();
  if (spec.type.sequence) type = &type->sequence_type().elem_type();
  if (type->has_map_type()) {
    const std::optional<DataType> key =
        DataTypeFromNumber(type->map_type().key_type());
    if (!key)
      return Invalid("its key type ", type->map_type().key_type(),
                     " is unknown");
    spec.type.key = *key;
    type = &type->map_type().value_type();
  }
  if (type->value_case() == onnx::TypeProto::VALUE_NOT_SET)
    return absl::OkStatus();
  if (!type->has_tensor_type())
    return Unsupported(
        "sparse, opaque and deeply nested types are not supported");

  const onnx::TypeProto::Tensor& tensor = type->tensor_type();
  const std::optional<DataType> element =
      DataTypeFromNumber(tensor.elem_type());
  if (!element && tensor.elem_type() != 0)
    return Invalid("its element type ", tensor.elem_type(), " is unknown");
  spec.type.element = element.value_or(DataType::kUndefined);
  if (!tensor.has_shape()) return absl::OkStatus();
  spec.shape.emplace();
  for (const onnx::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
    spec.shape->push_back(
        {dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1,
         dim.dim_param(), dim.denotation()});
  }
  return absl::OkStatus();
}

absl::Status ReadValues(const Repeated<onnx::ValueInfoProto>& protos,
                        std::vector<ValueSpec>& specs) {
  for (const onnx::ValueInfoProto& proto : protos) {
    ValueSpec& spec = specs.emplace_back();
    spec.name = proto.name();
    const absl::Status status = ReadType(proto.type(), spec);
    if (!status.ok())
      return WithContext(absl::StrCat("value \"", proto.name(), "\""), status);
  }
  return absl::OkStatus();
}

// These are only hints, so one that cannot be read is dropped.
void ReadIntermediates(const Repeated<onnx::ValueInfoProto>& protos,
                       std::vector<ValueSpec>& specs) {
  for (const onnx::ValueInfoProto& proto : protos) {
    ValueSpec spec{.name = proto.name()};
    if (ReadType(proto.type(), spec).ok()) specs.push_back(std::move(spec));
  }
}

absl::Status ReadAttributes(const Repeated<Proto>& protos,
                            TensorReader& tensors, Attributes& attributes) {
  for (const Proto& proto : protos) {
    absl::StatusOr<Attribute> attribute = ReadAttribute(proto, tensors);
    if (!attribute.ok())
      return WithContext(absl::StrCat("attribute \"", proto.name(), "\""),
                         attribute.status());
    if (!attributes.emplace(proto.name(), *std::move(attribute)).second)
      return Invalid("attribute \"", proto.name(), "\" is given twice");
  }
  return absl::OkStatus();
}

absl::Status ReadNodes(const Repeated<onnx::NodeProto>& protos,
                       TensorReader& tensors, std::vector<NodeSpec>& nodes) {
  nodes.reserve(protos.size());
  for (const onnx::NodeProto& proto : protos) {
    nodes.push_back(
        {.name = proto.name(),
         .domain = DomainName(proto.domain()),
         .op_type = proto.op_type(),
         .overload = proto.overload(),
         .inputs = {proto.input().begin(), proto.input().end()},
         .outputs = {proto.output().begin(), proto.output().end()}});
    const absl::Status status =
        ReadAttributes(proto.attribute(), tensors, nodes.back().attributes);
    if (!status.ok())
      return WithContext(
          absl::StrCat("node \"", proto.name(), "\" (", proto.op_type(), ")"),
          status);
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphSpec> ReadGraph(
    const onnx::GraphProto& proto, TensorReader& tensors,
    absl::FunctionRef<absl::StatusOr<Tensor>(int index)> read_initializer) {
  GraphSpec graph{.name = proto.name(), .description = proto.doc_string()};
  ABSL_RETURN_IF_ERROR(ReadValues(proto.input(), graph.inputs));
  ABSL_RETURN_IF_ERROR(ReadValues(proto.output(), graph.outputs));
  ReadIntermediates(proto.value_info(), graph.intermediates);
  ABSL_RETURN_IF_ERROR(ReadNodes(proto.node(), tensors, graph.nodes));
  for (int i = 0; i < proto.initializer_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, read_initializer(i));
    graph.initializers.push_back(
        {proto.initializer(i).name(), std::move(tensor)});
  }
  for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, tensors.Read(sparse));
    graph.initializers.push_back({sparse.values().name(), std::move(tensor)});
  }
  return graph;
}

// The first IR version had no `type` field.
Proto::AttributeType TypeOf(const Proto& proto) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.has_g()) return Proto::GRAPH;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  return proto.strings_size() > 0 ? Proto::STRINGS : Proto::INTS;
}

absl::StatusOr<Tensor> ReplaceInitializer(const onnx::TensorProto& proto,
                                          const Tensor& replacement) {
  const ShapeView shape(proto.dims().data(), proto.dims_size());
  const DataType type =
      DataTypeFromNumber(proto.data_type()).value_or(DataType::kUndefined);
  if (replacement.type() != type || ShapeView(replacement.shape()) != shape) {
    return Invalid("initializer \"", proto.name(), "\" is ", type,
                   ShapeString(shape), ", but its replacement is ",
                   replacement.type(), ShapeString(replacement.shape()));
  }
  return replacement.Clone();
}

ModelMetadata ReadMetadata(const onnx::ModelProto& proto) {
  ModelMetadata metadata{.producer_name = proto.producer_name(),
                         .producer_version = proto.producer_version(),
                         .graph_name = proto.graph().name(),
                         .graph_description = proto.graph().doc_string(),
                         .domain = proto.domain(),
                         .description = proto.doc_string()};
  if (proto.has_model_version()) metadata.version = proto.model_version();
  for (const onnx::StringStringEntryProto& entry : proto.metadata_props())
    metadata.properties[entry.key()] = entry.value();
  return metadata;
}

}  // namespace

absl::StatusOr<Attribute> ReadAttribute(const Proto& proto,
                                        TensorReader& tensors) {
  if (!proto.ref_attr_name().empty())
    return AttributeReference{proto.ref_attr_name()};
  switch (TypeOf(proto)) {
    case Proto::FLOAT:
      return Attribute(proto.f());
    case Proto::INT:
      return Attribute(proto.i());
    case Proto::STRING:
      return Attribute(proto.s());
    case Proto::TENSOR:
      return tensors.Read(proto.t());
    case Proto::SPARSE_TENSOR:
      return tensors.Read(proto.sparse_tensor());
    case Proto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case Proto::INTS:
      return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case Proto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(),
                                      proto.strings().end());
    case Proto::TENSORS: {
      std::vector<Tensor> list;
      for (const onnx::TensorProto& tensor : proto.tensors()) {
        ABSL_ASSIGN_OR_RETURN(list.emplace_back(), tensors.Read(tensor));
      }
      return list;
    }
    case Proto::TYPE_PROTO: {
      ValueSpec spec;
      ABSL_RETURN_IF_ERROR(ReadType(proto.tp(), spec));
      return spec.type;
    }
    case Proto::GRAPH: {
      ABSL_ASSIGN_OR_RETURN(GraphSpec graph,
                            ReadGraph(proto.g(), tensors, [&](int i) {
                              return tensors.Read(proto.g().initializer(i));
                            }));
      return std::make_shared<const GraphSpec>(std::move(graph));
    }
    default:
      return Unsupported("no operator takes an attribute of type ",
                         Proto::AttributeType_Name(proto.type()));
  }
}

absl::StatusOr<FunctionSpec> ReadFunction(const onnx::FunctionProto& proto,
                                          TensorReader& tensors) {
  FunctionSpec function{.domain = DomainName(proto.domain()),
                        .name = proto.name(),
                        .overload = proto.overload(),
                        .opsets = ReadOpsets(proto.opset_import())};
  for (const std::string& name : proto.input())
    function.body.inputs.push_back({.name = name});
  for (const std::string& name : proto.output())
    function.body.outputs.push_back({.name = name});
  ReadIntermediates(proto.value_info(), function.body.intermediates);
  absl::Status status =
      ReadAttributes(proto.attribute_proto(), tensors, function.defaults);
  if (status.ok())
    status = ReadNodes(proto.node(), tensors, function.body.nodes);
  if (!status.ok())
    return WithContext(absl::StrCat("function \"", proto.name(), "\""), status);
  return function;
}

absl::StatusOr<ModelSpec> ReadModel(const ModelFile& file,
                                    const LoadOptions& options,
                                    TensorReader& tensors) {
  const onnx::ModelProto& proto = file.proto;
  if (proto.opset_import_size() == 0 && proto.ir_version() >= 3) {
    return absl::DataLossError(
        "the model imports no opset, so it may be cut off");
  }
  ABSL_RETURN_IF_ERROR(CheckSparseExpansion(proto));
  ModelSpec model{.ir_version = proto.ir_version(),
                  .opsets = ReadOpsets(proto.opset_import()),
                  .metadata = ReadMetadata(proto)};
  if (model.opsets.empty()) model.opsets[""] = 1;
  const auto read_initializer = [&](int i) {
    const onnx::TensorProto& initializer = proto.graph().initializer(i);
    const auto replacement = options.initializers.find(initializer.name());
    if (replacement != options.initializers.end())
      return ReplaceInitializer(initializer, replacement->second);
    return tensors.Read(initializer, i < std::ssize(file.raw_data)
                                         ? file.raw_data[i]
                                         : std::nullopt);
  };
  ABSL_ASSIGN_OR_RETURN(model.graph,
                        ReadGraph(proto.graph(), tensors, read_initializer));
  for (const onnx::FunctionProto& function : proto.functions()) {
    ABSL_ASSIGN_OR_RETURN(model.functions.emplace_back(),
                          ReadFunction(function, tensors));
  }
  return model;
}

}  // namespace ortolan
