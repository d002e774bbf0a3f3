// Runs a model of one float input "x" and one output "y" through the C API. A
// process has one such client, and ends on any error.

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "onnxruntime_c_api.h"

namespace {

const OrtApi* api = nullptr;
OrtSession* session = nullptr;
OrtValue* input = nullptr;

[[noreturn]] void Fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::abort();
}

void Check(OrtStatus* status) {
  if (status != nullptr) Fail(api->GetErrorMessage(status));
}

}  // namespace

#pragma GCC visibility push(default)

// `x` is a matrix, and must stay alive.
extern "C" void OpenClient(const char* library, const char* model, int threads,
                           float* x, int rows, int columns) {
  void* handle = dlopen(library, RTLD_NOW);
  if (handle == nullptr) Fail(dlerror());
  api = reinterpret_cast<decltype(&OrtGetApiBase)>(
            dlsym(handle, "OrtGetApiBase"))()
            ->GetApi(ORT_API_VERSION);
  OrtEnv* env = nullptr;
  OrtSessionOptions* options = nullptr;
  OrtMemoryInfo* cpu = nullptr;
  Check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "benchmark", &env));
  Check(api->CreateSessionOptions(&options));
  Check(api->SetIntraOpNumThreads(options, threads));
  Check(api->CreateSession(env, model, options, &session));
  Check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
  const int64_t shape[] = {rows, columns};
  Check(api->CreateTensorWithDataAsOrtValue(
      cpu, x, sizeof(float) * rows * columns, shape, 2,
      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
}

// Each run makes and releases its output. Returns the size of the last, and
// copies as much of it as `y` holds.
extern "C" int RunClient(int runs, float* y, int capacity) {
  const char* names[] = {"x", "y"};
  size_t size = 0;
  for (int left = runs; left > 0; --left) {
    OrtValue* output = nullptr;
    Check(api->Run(session, nullptr, &names[0], &input, 1, &names[1], 1,
                   &output));
    if (left == 1) {
      void* data = nullptr;
      Check(api->GetTensorMutableData(output, &data));
      Check(api->GetTensorSizeInBytes(output, &size));
      size /= sizeof(float);
      std::copy_n(static_cast<float*>(data), std::min<size_t>(size, capacity),
                  y);
    }
    api->ReleaseValue(output);
  }
  return static_cast<int>(size);
}

#pragma GCC visibility pop
