// Whatever location, offset and length a tensor gives, the loader must read
// nothing outside the model's folder.

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "onnx/onnx_pb.h"
#include "runtime/import/load_model.h"

namespace {

namespace fs = std::filesystem;

constexpr char kInside = 'i';

// A model's folder, with links and a file beside it that must stay out of
// reach.
class Site {
 public:
  Site() {
    std::string pattern = fs::temp_directory_path() / "ortolan_XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) std::abort();
    root_ = pattern;
    fs::create_directories(folder() / "sub");
    fs::create_directories(root_ / "model2");
    std::ofstream(folder() / "data") << std::string(64, kInside);
    for (const char* outside : {"secret", "model2/data"})
      std::ofstream(root_ / outside) << std::string(64, 'o');
    fs::create_symlink("../data", folder() / "sub/alias");
    fs::create_symlink("../secret", folder() / "escape");
    fs::create_symlink("loop", folder() / "loop");
    fs::create_directory_symlink("..", folder() / "up");
    mkfifo((folder() / "pipe").c_str(), 0600);
  }
  ~Site() { fs::remove_all(root_); }

  const fs::path& root() const { return root_; }
  fs::path folder() const { return root_ / "model"; }

 private:
  fs::path root_;
};

std::string MakeLocation(const Site& site, FuzzedDataProvider& bytes) {
  std::string location =
      bytes.ConsumeIntegralInRange(0, 7) == 0 ? site.root().string() + "/" : "";
  for (int parts = bytes.ConsumeIntegralInRange(1, 5); parts-- > 0;) {
    const std::string part = bytes.PickValueInArray(
        {"data", "sub", "alias", "escape", "loop", "up", "pipe", "secret",
         "model", "model2", "..", ".", ""});
    // Free text holds no slash, so that it cannot name a file outside the site.
    std::string text = bytes.ConsumeRandomLengthString(4);
    std::erase(text, '/');
    location += (part.empty() ? "." + text : part) + (parts > 0 ? "/" : "");
  }
  return location;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Site site;
  FuzzedDataProvider bytes(data, size);
  onnx::ModelProto model;
  model.add_opset_import()->set_version(20);
  onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_data_type(onnx::TensorProto::UINT8);
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto number = [&] {
    return bytes.ConsumeBool() ? bytes.ConsumeIntegral<int64_t>()
                               : bytes.ConsumeIntegralInRange<int64_t>(0, 70);
  };
  const auto add = [&](const std::string& key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  tensor.add_dims(number());
  add("location", MakeLocation(site, bytes));
  for (const char* key : {"offset", "length"}) {
    if (bytes.ConsumeBool())
      add(key, bytes.ConsumeBool() ? bytes.ConsumeRandomLengthString(24)
                                   : std::to_string(number()));
  }

  const absl::StatusOr<ortolan::ModelSpec> loaded = ortolan::LoadModelBytes(
      model.SerializeAsString(), {.external_data_folder = site.folder()});
  if (loaded.ok() &&
      !std::ranges::all_of(loaded->graph.initializers[0].tensor.span<char>(),
                           [](char byte) { return byte == kInside; }))
    std::abort();
  return 0;
}
