#include "runtime/import/load_model.h"

#include <memory>

#include "onnx/defs/parser.h"
#include "runtime/base/status.h"
#include "runtime/import/spec_reader.h"

namespace ortolan {
namespace {

absl::StatusOr<ModelSpec> Load(const ByteSource& source,
                               const std::string& path,
                               const LoadOptions& options) {
  return CatchExceptions([&]() -> absl::StatusOr<ModelSpec> {
    ABSL_ASSIGN_OR_RETURN(const ModelFile file, ReadModelFile(source));
    TensorReader tensors(path, options);
    return ReadModel(file, options, tensors);
  });
}

}  // namespace

absl::StatusOr<ModelSpec> LoadModelFile(const std::string& path,
                                        const LoadOptions& options) {
  const absl::StatusOr<std::unique_ptr<ByteSource>> source =
      ByteSource::Open(path);
  absl::StatusOr<ModelSpec> model =
      source.ok() ? Load(**source, path, options) : source.status();
  if (model.ok()) return model;
  return WithContext(absl::StrCat("model \"", path, "\""), model.status());
}

absl::StatusOr<ModelSpec> LoadModelBytes(std::string_view bytes,
                                         const LoadOptions& options) {
  return Load(ByteSource(bytes), "", options);
}

absl::StatusOr<ModelSpec> LoadModelText(const std::string& text) {
  return CatchExceptions([&]() -> absl::StatusOr<ModelSpec> {
    onnx::ModelProto proto;
    const auto parsed = onnx::OnnxParser::Parse(proto, text.c_str());
    if (!parsed.IsOK()) return absl::DataLossError(parsed.ErrorMessage());
    return LoadModelBytes(proto.SerializeAsString());
  });
}

absl::StatusOr<Tensor> LoadTensorBytes(std::string_view bytes) {
  return CatchExceptions([&]() -> absl::StatusOr<Tensor> {
    onnx::TensorProto proto;
    if (!proto.ParseFromString(bytes))
      return absl::DataLossError("not an ONNX tensor: protobuf parsing failed");
    const LoadOptions options;
    return TensorReader("", options).Read(proto);
  });
}

}  // namespace ortolan
