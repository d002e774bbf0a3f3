#include "runtime/import/save_model.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/numbers.h"
#include "onnx/defs/schema.h"
#include "onnx/onnx_pb.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

namespace fs = std::filesystem;
using ::onnx::AttributeProto;

// A file that takes its name only when it is complete.
class PendingFile {
 public:
  explicit PendingFile(std::string path) : path_(std::move(path)) {
    static std::atomic<int> serial = 0;
    temporary_ = absl::StrCat(path_, ".", getpid(), ".", serial++);
    stream_.open(temporary_, std::ios::binary);
  }
  ~PendingFile() { std::remove(temporary_.c_str()); }

  std::ofstream& stream() { return stream_; }

  absl::Status Close() {
    if (std::error_code ignored;
        fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored)) {
      return absl::FailedPreconditionError(
          absl::StrCat("\"", path_, "\" is not a regular file"));
    }
    stream_.close();
    return stream_ ? absl::OkStatus() : Failure();
  }
  absl::Status Commit() {
    return std::rename(temporary_.c_str(), path_.c_str()) == 0
               ? absl::OkStatus()
               : Failure();
  }

 private:
  absl::Status Failure() const {
    return absl::UnavailableError(
        absl::StrCat("cannot write \"", path_,
                     "\": ", std::generic_category().message(errno)));
  }

  std::string path_;
  std::string temporary_;
  std::ofstream stream_;
};

// The elements as ONNX lays them out. `buffer` holds them if they need packing.
std::string_view RawData(const Tensor& tensor, std::string& buffer) {
  const int bits = ElementBits(tensor.type());
  if (bits >= 8) return {tensor.data<char>(), tensor.byte_size()};
  buffer.resize(CeilDiv(tensor.size() * bits, 8));
  PackNarrow(bits, tensor.data<uint8_t>(), tensor.size(),
             reinterpret_cast<uint8_t*>(buffer.data()));
  return buffer;
}

void SetEntry(std::string_view key, std::string_view value,
              onnx::StringStringEntryProto& entry) {
  entry.set_key(key);
  entry.set_value(value);
}

void WriteShape(const std::vector<Dimension>& dimensions,
                onnx::TensorShapeProto& shape) {
  for (const Dimension& dimension : dimensions) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (dimension.size >= 0) {
      dim.set_dim_value(dimension.size);
    } else if (!dimension.name.empty()) {
      dim.set_dim_param(dimension.name);
    }
    if (!dimension.denotation.empty()) dim.set_denotation(dimension.denotation);
  }
}

// Returns the type of the innermost tensor.
onnx::TypeProto::Tensor& WriteType(const ValueType& type,
                                   onnx::TypeProto* proto) {
  if (type.optional)
    proto = proto->mutable_optional_type()->mutable_elem_type();
  if (type.sequence)
    proto = proto->mutable_sequence_type()->mutable_elem_type();
  if (type.is_map()) {
    proto->mutable_map_type()->set_key_type(static_cast<int>(type.key));
    proto = proto->mutable_map_type()->mutable_value_type();
  }
  proto->mutable_tensor_type()->set_elem_type(static_cast<int>(type.element));
  return *proto->mutable_tensor_type();
}

void WriteValue(const ValueSpec& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.name);
  if (!value.type.known()) return;
  if (!value.denotation.empty())
    proto.mutable_type()->set_denotation(value.denotation);
  onnx::TypeProto::Tensor& tensor = WriteType(value.type, proto.mutable_type());
  if (value.shape) WriteShape(*value.shape, *tensor.mutable_shape());
}

void WriteOpsets(
    const Opsets& opsets,
    google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& protos) {
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& opset = *protos.Add();
    opset.set_domain(domain);
    opset.set_version(version);
  }
}

// Builds the whole proto first, and then decides where the numbers go.
class ModelWriter {
 public:
  explicit ModelWriter(const ModelSpec& model) {
    const ModelMetadata& metadata = model.metadata;
    proto_.set_ir_version(model.ir_version);
    proto_.set_producer_name(metadata.producer_name);
    proto_.set_producer_version(metadata.producer_version);
    proto_.set_domain(metadata.domain);
    proto_.set_doc_string(metadata.description);
    if (metadata.version != ModelMetadata().version)
      proto_.set_model_version(metadata.version);
    for (const auto& [key, value] : metadata.properties)
      SetEntry(key, value, *proto_.add_metadata_props());
    WriteOpsets(model.opsets, *proto_.mutable_opset_import());
    WriteGraph(model.graph, *proto_.mutable_graph());
    for (const FunctionSpec& function : model.functions)
      WriteFunction(function, *proto_.add_functions());
  }

  bool FitsInOneFile() const {
    // More than a field's tag and the growth of the lengths round it.
    constexpr size_t kOverhead = 64;
    size_t bytes = proto_.ByteSizeLong();
    for (const auto& [proto, tensor] : tensors_)
      bytes +=
          CeilDiv(tensor->size() * ElementBits(tensor->type()), 8) + kOverhead;
    return bytes < INT_MAX;
  }

  // `data` is null to keep every tensor in the model.
  absl::Status Write(std::ostream& model, std::ostream* data,
                     const SaveOptions& options) {
    // Page-aligned, for readers that map the file.
    constexpr int64_t kDataAlignment = 4096;
    int64_t end = 0;
    std::string buffer;
    for (const auto& [proto, tensor] : tensors_) {
      const std::string_view raw = RawData(*tensor, buffer);
      if (data == nullptr || raw.empty() ||
          raw.size() < options.min_external_bytes) {
        proto->set_raw_data(raw);
        continue;
      }
      const int64_t offset = std::ssize(raw) >= kDataAlignment
                                 ? RoundUp(end, kDataAlignment)
                                 : RoundUp(end, 16);
      *data << std::string(offset - end, '\0') << raw;
      end = offset + std::ssize(raw);
      proto->set_data_location(onnx::TensorProto::EXTERNAL);
      SetEntry("location", options.external_data_name,
               *proto->add_external_data());
      SetEntry("offset", absl::StrCat(offset), *proto->add_external_data());
      SetEntry("length", absl::StrCat(raw.size()), *proto->add_external_data());
    }
    if (proto_.ByteSizeLong() >= INT_MAX)
      return Unsupported(
          "the model passes 2 GB even without its large tensors");
    // A failure stays in the stream's state.
    std::ignore = proto_.SerializeToOstream(&model);
    return absl::OkStatus();
  }

 private:
  void WriteTensor(const Tensor& tensor, onnx::TensorProto& proto) {
    proto.set_data_type(static_cast<int>(tensor.type()));
    proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
    if (tensor.type() == DataType::kString) {
      for (const std::string& text : tensor.span<std::string>())
        proto.add_string_data(text);
    } else {
      tensors_.emplace_back(&proto, &tensor);
    }
  }

  // A reference has no value to tell its type, so the operator's schema does.
  AttributeProto::AttributeType ReferenceType(const NodeSpec& node,
                                              const std::string& name) const {
    if (function_ == nullptr) return AttributeProto::UNDEFINED;
    const auto opset = function_->opsets.find(node.domain);
    const onnx::OpSchema* schema =
        opset != function_->opsets.end()
            ? onnx::OpSchemaRegistry::Schema(node.op_type, opset->second,
                                             node.domain)
            : nullptr;
    return schema != nullptr && schema->attributes().contains(name)
               ? schema->attributes().at(name).type
               : AttributeProto::UNDEFINED;
  }

  void WriteAttribute(const NodeSpec& node, const std::string& name,
                      const Attribute& attribute, AttributeProto& proto) {
    proto.set_name(name);
    proto.set_type(std::visit(
        absl::Overload{
            [&](int64_t value) {
              proto.set_i(value);
              return AttributeProto::INT;
            },
            [&](float value) {
              proto.set_f(value);
              return AttributeProto::FLOAT;
            },
            [&](const std::string& value) {
              proto.set_s(value);
              return AttributeProto::STRING;
            },
            [&](const Tensor& value) {
              WriteTensor(value, *proto.mutable_t());
              return AttributeProto::TENSOR;
            },
            [&](const std::vector<int64_t>& values) {
              proto.mutable_ints()->Assign(values.begin(), values.end());
              return AttributeProto::INTS;
            },
            [&](const std::vector<float>& values) {
              proto.mutable_floats()->Assign(values.begin(), values.end());
              return AttributeProto::FLOATS;
            },
            [&](const std::vector<std::string>& values) {
              proto.mutable_strings()->Assign(values.begin(), values.end());
              return AttributeProto::STRINGS;
            },
            [&](const std::vector<Tensor>& values) {
              for (const Tensor& value : values)
                WriteTensor(value, *proto.add_tensors());
              return AttributeProto::TENSORS;
            },
            [&](const ValueType& value) {
              WriteType(value, proto.mutable_tp());
              return AttributeProto::TYPE_PROTO;
            },
            [&](const std::shared_ptr<const GraphSpec>& value) {
              WriteGraph(*value, *proto.mutable_g());
              return AttributeProto::GRAPH;
            },
            [&](const AttributeReference& value) {
              proto.set_ref_attr_name(value.name);
              references_.insert(value.name);
              return ReferenceType(node, name);
            },
        },
        attribute));
  }

  void WriteNode(const NodeSpec& node, onnx::NodeProto& proto) {
    proto.set_name(node.name);
    proto.set_domain(node.domain);
    proto.set_op_type(node.op_type);
    if (!node.overload.empty()) proto.set_overload(node.overload);
    proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, attribute] : node.attributes)
      WriteAttribute(node, name, attribute, *proto.add_attribute());
  }

  void WriteGraph(const GraphSpec& graph, onnx::GraphProto& proto) {
    proto.set_name(graph.name);
    proto.set_doc_string(graph.description);
    for (const ValueSpec& value : graph.inputs)
      WriteValue(value, *proto.add_input());
    for (const ValueSpec& value : graph.outputs)
      WriteValue(value, *proto.add_output());
    for (const ValueSpec& value : graph.intermediates)
      WriteValue(value, *proto.add_value_info());
    for (const auto& [name, tensor] : graph.initializers) {
      onnx::TensorProto& initializer = *proto.add_initializer();
      initializer.set_name(name);
      WriteTensor(tensor, initializer);
    }
    for (const NodeSpec& node : graph.nodes) WriteNode(node, *proto.add_node());
  }

  void WriteFunction(const FunctionSpec& function, onnx::FunctionProto& proto) {
    function_ = &function;
    references_.clear();
    proto.set_domain(function.domain);
    proto.set_name(function.name);
    if (!function.overload.empty()) proto.set_overload(function.overload);
    WriteOpsets(function.opsets, *proto.mutable_opset_import());
    for (const ValueSpec& value : function.body.inputs)
      proto.add_input(value.name);
    for (const ValueSpec& value : function.body.outputs)
      proto.add_output(value.name);
    for (const NodeSpec& node : function.body.nodes)
      WriteNode(node, *proto.add_node());
    for (const auto& [name, value] : function.defaults)
      WriteAttribute({}, name, value, *proto.add_attribute_proto());
    for (const std::string& name : references_) {
      if (!function.defaults.contains(name)) proto.add_attribute(name);
    }
  }

  onnx::ModelProto proto_;
  // Those whose elements are not written yet.
  std::vector<std::pair<onnx::TensorProto*, const Tensor*>> tensors_;
  // The function being written, and the attributes of it that its body uses.
  const FunctionSpec* function_ = nullptr;
  std::set<std::string> references_;
};

}  // namespace

absl::Status SaveOptions::SetConfigEntry(std::string_view key,
                                         std::string_view value) {
  if (key == "session.optimized_model_external_initializers_file_name") {
    external_data_name = value;
  } else if (key ==
                 "session.optimized_model_external_initializers_min_size_in_"
                 "bytes" &&
             !absl::SimpleAtoi(value, &min_external_bytes)) {
    return Invalid("the config entry \"", key,
                   "\" must be a number of bytes, not \"", value, "\"");
  }
  return absl::OkStatus();
}

absl::Status SaveModelFile(const ModelSpec& model, const std::string& path,
                           const SaveOptions& options) {
  ModelWriter writer(model);
  SaveOptions chosen = options;
  const fs::path model_name = fs::path(path).filename();
  if (chosen.external_data_name.empty() && !writer.FitsInOneFile())
    chosen.external_data_name = model_name.string() + ".data";

  PendingFile file(path);
  if (chosen.external_data_name.empty()) {
    ABSL_RETURN_IF_ERROR(writer.Write(file.stream(), nullptr, chosen));
    ABSL_RETURN_IF_ERROR(file.Close());
    return file.Commit();
  }
  const fs::path data_name =
      fs::path(chosen.external_data_name).lexically_normal();
  if (data_name.is_absolute() || *data_name.begin() == ".." ||
      data_name == model_name) {
    return Invalid("the external data file \"", chosen.external_data_name,
                   "\" must be another file in the model's folder");
  }
  PendingFile data(fs::path(path).parent_path() / data_name);
  ABSL_RETURN_IF_ERROR(writer.Write(file.stream(), &data.stream(), chosen));
  ABSL_RETURN_IF_ERROR(file.Close());
  ABSL_RETURN_IF_ERROR(data.Close());
  ABSL_RETURN_IF_ERROR(data.Commit());
  return file.Commit();
}

}  // namespace ortolan
