// Any bytes, given as a model, must load and run or give an error.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/builtin_backends.h"
#include "runtime/session/save_optimized.h"
#include "runtime/session/session.h"

namespace ortolan {
namespace {

namespace fs = std::filesystem;

// Small enough that few operators can take long.
constexpr size_t kMemoryLimit = 2 << 20;
constexpr int64_t kFreeDimension = 3;
// The one file of external data, and what it holds.
constexpr char kDataName[] = "data";
constexpr std::string_view kData = "0123456789abcdefghijklmnopqrstuvwxyz";

// How a model is tried. The bits of its `model_version` choose, so that the
// choice survives other mutations.
struct Trial {
  explicit Trial(uint64_t bits)
      : on_reference(bits % 4 == 1),
        unoptimized(on_reference || (bits >> 2) % 8 == 1),
        bfloat16((bits >> 5) % 8 == 1),
        threads((bits >> 8) % 8 == 1 ? 3 : 1),
        through_files((bits >> 11) % 8 == 1),
        saves_data_apart((bits >> 14) % 2 == 1) {}

  bool on_reference;
  bool unoptimized;
  bool bfloat16;
  int threads;
  bool through_files;
  bool saves_data_apart;
};

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "ortolan_XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  ~TemporaryFolder() { fs::remove_all(path_); }

  std::string PathOf(std::string_view name) const {
    return fs::path(path_) / name;
  }

 private:
  std::string path_;
};

// Fills a tensor with the model's own bytes, so that the fuzzer steers the data
// too.
absl::StatusOr<Tensor> MakeTensor(DataType type, ShapeView shape,
                                  std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  if (type == DataType::kString) {
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.mutable_data<std::string>()[i] =
          bytes.substr(i % bytes.size(), i % 7);
    return tensor;
  }
  const int mask =
      type == DataType::kBool ? 1 : (1 << std::min(ElementBits(type), 8)) - 1;
  for (size_t i = 0; i < tensor.byte_size(); ++i)
    tensor.mutable_data<uint8_t>()[i] = bytes[i % bytes.size()] & mask;
  return tensor;
}

absl::StatusOr<Value> MakeInput(const ValueSpec& input,
                                std::string_view bytes) {
  ValueType item_type = input.type;
  item_type.sequence = item_type.optional = false;
  Shape shape;
  for (const Dimension& dim : input.shape.value_or(std::vector<Dimension>(1)))
    shape.push_back(dim.size < 0 ? kFreeDimension : dim.size);
  if (item_type.is_map()) shape = {kFreeDimension};
  ABSL_ASSIGN_OR_RETURN(Value item,
                        MakeTensor(item_type.element, shape, bytes));
  if (item_type.is_map()) {
    ABSL_ASSIGN_OR_RETURN(Tensor keys, MakeTensor(item_type.key, shape, bytes));
    item = Value::Map(std::move(keys), item.tensor());
  }
  return input.type.sequence ? Value::Sequence(item_type, {item, item}) : item;
}

// Loads the bytes from a file, saves the model, and loads what was saved.
absl::StatusOr<ModelSpec> PassThroughFiles(std::string_view bytes,
                                           const Trial& trial,
                                           const SessionOptions& options) {
  const TemporaryFolder folder;
  const std::string path = folder.PathOf("model.onnx");
  std::ofstream(path) << bytes;
  std::ofstream(folder.PathOf(kDataName)) << kData;
  ABSL_ASSIGN_OR_RETURN(ModelSpec model, LoadModelFile(path));
  ABSL_RETURN_IF_ERROR(SaveOptimizedModel(
      std::move(model), BuiltinBackends(), options, path,
      {.external_data_name = trial.saves_data_apart ? "saved" : "",
       .min_external_bytes = 16}));
  absl::StatusOr<ModelSpec> saved = LoadModelFile(path);
  if (!saved.ok() && !absl::IsResourceExhausted(saved.status())) {
    std::fprintf(stderr, "%s\n", saved.status().ToString().c_str());
    std::abort();
  }
  return saved;
}

// An input with a declared shape is fed its initializer, and loses it. So a
// model brings its own data, and is still rewritten as one without defaults is.
std::vector<NamedTensor> TakeFeeds(GraphSpec& graph) {
  std::vector<NamedTensor> feeds;
  for (ValueSpec& input : graph.inputs) {
    const auto found =
        std::ranges::find(graph.initializers, input.name, &NamedTensor::name);
    if (!input.shape || found == graph.initializers.end()) continue;
    input.type = found->tensor.type();
    input.shape->resize(found->tensor.rank());
    for (int axis = 0; axis < found->tensor.rank(); ++axis) {
      int64_t& size = (*input.shape)[axis].size;
      if (size >= 0) size = found->tensor.dim(axis);
    }
    feeds.push_back(std::move(*found));
    graph.initializers.erase(found);
  }
  return feeds;
}

absl::Status LoadAndRun(std::string_view bytes) {
  const auto budget = std::make_shared<MemoryBudget>(kMemoryLimit);
  const MemoryScope scope(&budget);
  ABSL_ASSIGN_OR_RETURN(
      ModelSpec model,
      LoadModelBytes(bytes, {.external_data_files = {{kDataName, kData}}}));
  const Trial trial(model.metadata.version);
  const SessionOptions options = {
      .backend = trial.on_reference ? "reference" : "onednn",
      .precision = trial.bfloat16 ? "bf16" : "f32",
      .threads = trial.threads,
      .optimization =
          trial.unoptimized ? Optimization::kNone : Optimization::kFull,
      .memory = budget};
  if (trial.through_files) {
    ABSL_ASSIGN_OR_RETURN(model, PassThroughFiles(bytes, trial, options));
  }

  const std::vector<NamedTensor> feeds = TakeFeeds(model.graph);
  ABSL_ASSIGN_OR_RETURN(
      const Session session,
      Session::FromSpec(std::move(model), BuiltinBackends(), options));
  std::vector<NamedValue> inputs;
  for (const ValueSpec& input : session.inputs()) {
    const auto feed = std::ranges::find(feeds, input.name, &NamedTensor::name);
    ABSL_ASSIGN_OR_RETURN(Value value, feed != feeds.end()
                                           ? Value(feed->tensor)
                                           : MakeInput(input, bytes));
    inputs.push_back({input.name, std::move(value)});
  }
  // In processor time, so that a busy machine changes nothing.
  const auto stop_if_long = [end = std::clock() + CLOCKS_PER_SEC / 10] {
    return std::clock() < end ? absl::OkStatus()
                              : absl::CancelledError("a loop may be endless");
  };
  return session.Run(inputs, {.poll = stop_if_long}).status();
}

}  // namespace
}  // namespace ortolan

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (absl::IsDataLoss(ortolan::LoadAndRun(bytes)))
    ortolan::LoadTensorBytes(bytes).IgnoreError();
  return 0;
}
