// Times the C API's Run on a model of one node, in Ortolan and in ONNX Runtime.
//
//   tools/bazel run //tests/c_api:run_benchmark [-- OTHER/libonnxruntime.so.1]

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "onnxruntime_c_api.h"

namespace {

// One library with Relu loaded under default options.
class Contestant {
 public:
  Contestant(const std::string& library, const std::string& model) {
    void* handle = dlopen(library.c_str(), RTLD_NOW);
    if (handle == nullptr) Fail(dlerror());
    const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(
        dlsym(handle, "OrtGetApiBase"))();
    api_ = base->GetApi(ORT_API_VERSION);
    version_ = base->GetVersionString();
    OrtMemoryInfo* cpu = nullptr;
    Check(api_->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "benchmark", &env_));
    Check(api_->CreateSession(env_, model.c_str(), nullptr, &session_));
    Check(
        api_->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
    const int64_t size = 4;
    Check(api_->CreateTensorWithDataAsOrtValue(
        cpu, x_data_, sizeof x_data_, &size, 1,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x_));
    Check(api_->CreateTensorWithDataAsOrtValue(
        cpu, y_data_, sizeof y_data_, &size, 1,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &y_));
    api_->ReleaseMemoryInfo(cpu);
  }
  ~Contestant() {
    api_->ReleaseValue(x_);
    api_->ReleaseValue(y_);
    api_->ReleaseSession(session_);
    api_->ReleaseEnv(env_);
  }

  const char* version() const { return version_; }

  // A new output's release is part of the time.
  double NanosecondsPerRun(bool preallocated) {
    constexpr int kRuns = 2000;
    const char* names[] = {"x", "y"};
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRuns; ++i) {
      OrtValue* y = preallocated ? y_ : nullptr;
      Check(api_->Run(session_, nullptr, &names[0], &x_, 1, &names[1], 1, &y));
      if (!preallocated) api_->ReleaseValue(y);
    }
    const std::chrono::duration<double, std::nano> time =
        std::chrono::steady_clock::now() - start;
    if (preallocated && (y_data_[0] != 0 || y_data_[3] != 2))
      Fail("wrong result");
    return time.count() / kRuns;
  }

 private:
  static void Fail(const char* message) {
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
  }
  void Check(OrtStatus* status) const {
    if (status != nullptr) Fail(api_->GetErrorMessage(status));
  }

  const OrtApi* api_ = nullptr;
  const char* version_ = nullptr;
  OrtEnv* env_ = nullptr;
  OrtSession* session_ = nullptr;
  float x_data_[4] = {-1, 0, 1, 2};
  float y_data_[4] = {9, 9, 9, 9};
  OrtValue* x_ = nullptr;
  OrtValue* y_ = nullptr;
};

double Median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const std::filesystem::path folder =
      std::filesystem::canonical("/proc/self/exe").parent_path();
  const std::string model = folder / "models/relu.onnx";
  Contestant ours(folder / "../../abi/api/libonnxruntime.so.1", model);
  Contestant theirs(argc > 1 ? argv[1] : PACKAGED_ONNXRUNTIME, model);

  std::printf(
      "| Output | Ortolan | ONNX Runtime %s | Share of its time "
      "|\n|---|---|---|---|\n",
      theirs.version());
  for (const bool preallocated : {false, true}) {
    std::vector<double> our_times;
    std::vector<double> their_times;
    for (int round = 0; round < 201; ++round) {
      our_times.push_back(ours.NanosecondsPerRun(preallocated));
      their_times.push_back(theirs.NanosecondsPerRun(preallocated));
    }
    std::printf("| %s | %.0f ns | %.0f ns | %.2f |\n",
                preallocated ? "preallocated" : "new", Median(our_times),
                Median(their_times), Median(our_times) / Median(their_times));
  }
}
