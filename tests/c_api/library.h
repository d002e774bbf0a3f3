// Points ONNX Runtime's C++ wrapper at the library that ORT_LIBRARY names, and
// records which slots the tests call.

#ifndef ORTOLAN_TESTS_C_API_LIBRARY_H_
#define ORTOLAN_TESTS_C_API_LIBRARY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "abi/objects/api_table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnxruntime_cxx_api.h"

namespace ortolan::capi {

struct Slot {
  std::string name;
  bool returns_status = false;
  // As in the manual.
  std::string state;
};
const std::vector<Slot>& Slots();

const OrtApiBase& Base();
// The newest that the library serves.
uint32_t ApiVersion();
const ApiTable& Api();
bool IsOrtolan();
// Passes null or zero for every argument, without recording the call.
uintptr_t CallWithNulls(size_t slot);

// Releases `status`.
OrtErrorCode Code(OrtStatus* status);

template <typename Body>
OrtErrorCode ThrownCode(Body body) {
  try {
    body();
  } catch (const Ort::Exception& error) {
    return error.GetOrtErrorCode();
  }
  return ORT_OK;
}

#define EXPECT_ORT(code, call) \
  EXPECT_EQ(::ortolan::capi::Code(::ortolan::capi::Api().call), code)
#define EXPECT_THROWS(code, ...) \
  EXPECT_EQ(::ortolan::capi::ThrownCode([&] { __VA_ARGS__; }), code)

std::string ModelPath(std::string_view name);
std::string ReadFile(const std::string& path);

template <typename T>
Ort::Value MakeTensor(const std::vector<int64_t>& shape,
                      const std::vector<T>& elements) {
  Ort::Value tensor = Ort::Value::CreateTensor<T>(
      Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  std::ranges::copy(elements, tensor.GetTensorMutableData<T>());
  return tensor;
}
Ort::Value MakeStrings(const std::vector<const char*>& strings);

// A view of `elements`, as a vector unless a shape is given.
Ort::Value Borrow(std::vector<float>& elements,
                  std::vector<int64_t> shape = {});

template <typename T = float>
std::vector<T> Elements(const Ort::Value& tensor) {
  const T* data = tensor.GetTensorData<T>();
  return {data, data + tensor.GetTensorTypeAndShapeInfo().GetElementCount()};
}
std::vector<std::string> Strings(const Ort::Value& tensor);

// Returns all of the session's outputs.
std::vector<Ort::Value> RunAll(Ort::Session& session,
                               const std::vector<const char*>& names,
                               const std::vector<const OrtValue*>& inputs,
                               const OrtRunOptions* options = nullptr);

// Counts the blocks that it has handed out and not got back.
struct CountingAllocator : OrtAllocator {
  CountingAllocator();
  Ort::MemoryInfo info =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  int live = 0;
};

class ApiTest : public testing::Test {
 protected:
  Ort::Session Load(std::string_view model) {
    return {env_, ModelPath(model).c_str(), options_};
  }

  Ort::Env env_{ORT_LOGGING_LEVEL_FATAL, "test"};
  Ort::SessionOptions options_;
  Ort::AllocatorWithDefaultOptions allocator_;
  Ort::MemoryInfo cpu_ =
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
};

}  // namespace ortolan::capi

#endif  // ORTOLAN_TESTS_C_API_LIBRARY_H_
