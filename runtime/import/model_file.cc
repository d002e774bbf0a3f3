#include "runtime/import/model_file.h"

#include <algorithm>
#include <limits>
#include <string>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"
#include "runtime/base/status.h"

namespace ortolan {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;

class SourceStream : public io::CopyingInputStream {
 public:
  explicit SourceStream(const ByteSource& source) : source_(source) {}

  int Read(void* buffer, int size) override {
    const uint64_t start = position_;
    const int count = Skip(size);
    return source_.Read(start, count, buffer).ok() ? count : -1;
  }
  int Skip(int count) override {
    count =
        static_cast<int>(std::min<uint64_t>(count, source_.size() - position_));
    position_ += count;
    return count;
  }

 private:
  const ByteSource& source_;
  uint64_t position_ = 0;
};

// Reads a message up to the stream's limit. Each occurrence of the
// length-delimited field `special` goes to `read_special`, with the limit at
// its end, and every other field into `message`.
bool ReadMessage(io::CodedInputStream& input,
                 google::protobuf::MessageLite& message, int special,
                 absl::FunctionRef<bool()> read_special) {
  std::string others;
  {
    io::StringOutputStream stream(&others);
    io::CodedOutputStream output(&stream);
    while (input.BytesUntilLimit() > 0) {
      const uint32_t tag = input.ReadTag();
      if (tag != WireFormatLite::MakeTag(
                     special, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
        if (tag == 0 || !WireFormatLite::SkipField(&input, tag, &output))
          return false;
        continue;
      }
      int length = 0;
      if (!input.ReadVarintSizeAsInt(&length) ||
          length > input.BytesUntilLimit())
        return false;
      const io::CodedInputStream::Limit outer = input.PushLimit(length);
      if (!read_special()) return false;
      input.PopLimit(outer);
    }
  }
  return message.MergeFromString(others);
}

bool Decode(const ByteSource& source, ModelFile& file) {
  SourceStream raw_stream(source);
  io::CopyingInputStreamAdaptor stream(&raw_stream);
  io::CodedInputStream input(&stream);
  std::ignore = input.PushLimit(static_cast<int>(source.size()));
  const auto skip_raw_data = [&] {
    const int size = input.BytesUntilLimit();
    file.raw_data.back() =
        ByteRange{&source, static_cast<uint64_t>(input.CurrentPosition()),
                  static_cast<uint64_t>(size)};
    return input.Skip(size);
  };
  const auto read_initializer = [&] {
    file.raw_data.emplace_back();
    return ReadMessage(input, *file.proto.mutable_graph()->add_initializer(),
                       onnx::TensorProto::kRawDataFieldNumber, skip_raw_data);
  };
  const auto read_graph = [&] {
    return ReadMessage(input, *file.proto.mutable_graph(),
                       onnx::GraphProto::kInitializerFieldNumber,
                       read_initializer);
  };
  return ReadMessage(input, file.proto, onnx::ModelProto::kGraphFieldNumber,
                     read_graph);
}

// Empty unless the first bytes give the content away.
std::string_view RecognizeOtherContent(const ByteSource& source) {
  std::string head(std::min<uint64_t>(source.size(), 64), '\0');
  if (!source.Read(0, head.size(), head.data()).ok()) return "";
  const std::string_view text = absl::StripLeadingAsciiWhitespace(head);
  if (head.empty()) return "it is empty";
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (head.starts_with("PK\x03\x04"))
    return "it seems to be a zip archive, such as a PyTorch checkpoint";
  if (head.starts_with("\x1f\x8b")) return "it seems to be a gzip archive";
  if (head.starts_with("GGUF")) return "it seems to be a GGUF file";
  if (head.find("ORTM") == 4)
    return "it is in ONNX Runtime's own .ort format; use the .onnx file that "
           "it was made from";
  if (head.find("TFL3") == 4) return "it seems to be a TensorFlow Lite model";
  if (head.find("{\"") == 8) return "it seems to be a safetensors file";
  if (text.starts_with('<'))
    return "it seems to be an HTML or XML page, as a failed download leaves";
  if (text.starts_with('{')) return "it seems to be JSON";
  return "";
}

}  // namespace

absl::StatusOr<ModelFile> ReadModelFile(const ByteSource& source) {
  const bool too_large = source.size() >= std::numeric_limits<int>::max();
  ModelFile file;
  const bool decoded = !too_large && Decode(source, file);
  if (decoded && file.proto.has_graph()) return file;
  std::string_view reason = RecognizeOtherContent(source);
  if (reason.empty()) {
    reason = too_large ? "it is over protobuf's limit of 2 GiB; save the "
                         "weights as external data"
             : decoded ? "it has no graph, so it may be cut off"
                       : "protobuf parsing failed, so it is cut off, damaged "
                         "or of another format";
  }
  return absl::DataLossError(absl::StrCat("not an ONNX model: ", reason));
}

}  // namespace ortolan
