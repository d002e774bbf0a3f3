#include "tests/c_api/library.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace ortolan::capi {
namespace {

// Every slot takes at most twelve integers and pointers, and in the x86-64
// calling convention a function ignores arguments that it does not take.
using Word = uintptr_t;
using AnySlot = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word,
                         Word, Word, Word);

const AnySlot* real_slots = nullptr;
std::array<std::atomic<bool>, kSlotCount> called;

template <size_t kSlot, typename... Words>
[[clang::no_sanitize("function")]] Word Record(Words... words) {
  called[kSlot] = true;
  return real_slots[kSlot](words...);
}

template <size_t... kSlots>
std::array<AnySlot, kSlotCount> RecordingSlots(std::index_sequence<kSlots...>) {
  return {Record<kSlots>...};
}

class LibraryEnvironment : public testing::Environment {
  void SetUp() override {
    real_slots = reinterpret_cast<const AnySlot*>(Base().GetApi(ApiVersion()));
    Ort::InitApi(&Api());
    ASSERT_EQ(IsOrtolan(),
              std::string_view(std::getenv("ORT_LIBRARY_MAKER")) == "ortolan");
  }

  void TearDown() override {
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    if (!IsOrtolan() || tests.test_to_run_count() < tests.total_test_count())
      return;
    for (size_t i = 0; i < kSlotCount; ++i) {
      const Slot& slot = Slots()[i];
      EXPECT_TRUE(slot.state.starts_with("left out") || called[i])
          << "no test calls " << slot.name;
    }
  }
};

const testing::Environment* const environment =
    testing::AddGlobalTestEnvironment(new LibraryEnvironment);

}  // namespace

const std::vector<Slot>& Slots() {
  static const std::vector<Slot> slots = [] {
    std::vector<Slot> all;
    std::ifstream file("tests/c_api/slots.tsv");
    for (Slot slot; std::getline(
             file >> slot.name >> slot.returns_status >> std::ws, slot.state);)
      all.push_back(slot);
    return all;
  }();
  return slots;
}

const OrtApiBase& Base() {
  static void* const library = dlopen(std::getenv("ORT_LIBRARY"), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(
      dlsym(library, "OrtGetApiBase"))();
}

uint32_t ApiVersion() {
  return std::stoi(Base().GetVersionString() + std::strlen("1."));
}

const ApiTable& Api() {
  static const auto table = std::bit_cast<ApiTable>(
      RecordingSlots(std::make_index_sequence<kSlotCount>()));
  return table;
}

bool IsOrtolan() {
  return std::string_view(Api().GetBuildInfoString()).starts_with("Ortolan");
}

[[clang::no_sanitize("function")]] uintptr_t CallWithNulls(size_t slot) {
  return real_slots[slot](0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

OrtErrorCode Code(OrtStatus* status) {
  return status == nullptr ? ORT_OK : Ort::Status(status).GetErrorCode();
}

std::string ModelPath(std::string_view name) {
  return "tests/c_api/models/" + std::string(name) + ".onnx";
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Ort::Value MakeStrings(const std::vector<const char*>& strings) {
  const int64_t size = std::ssize(strings);
  Ort::Value tensor =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), &size, 1,
                               ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  tensor.FillStringTensor(strings.data(), strings.size());
  return tensor;
}

Ort::Value Borrow(std::vector<float>& elements, std::vector<int64_t> shape) {
  if (shape.empty()) shape = {std::ssize(elements)};
  return Ort::Value::CreateTensor(
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
      elements.data(), elements.size(), shape.data(), shape.size());
}

std::vector<std::string> Strings(const Ort::Value& tensor) {
  std::vector<std::string> strings(
      tensor.GetTensorTypeAndShapeInfo().GetElementCount());
  for (size_t i = 0; i < strings.size(); ++i)
    strings[i] = tensor.GetStringTensorElement(i);
  return strings;
}

std::vector<Ort::Value> RunAll(Ort::Session& session,
                               const std::vector<const char*>& names,
                               const std::vector<const OrtValue*>& inputs,
                               const OrtRunOptions* options) {
  const std::vector<std::string> output_names = session.GetOutputNames();
  std::vector<const char*> pointers;
  for (const std::string& name : output_names) pointers.push_back(name.c_str());
  std::vector<OrtValue*> outputs(pointers.size());
  Ort::ThrowOnError(Api().Run(session, options, names.data(), inputs.data(),
                              inputs.size(), pointers.data(), pointers.size(),
                              outputs.data()));
  return {outputs.begin(), outputs.end()};
}

CountingAllocator::CountingAllocator()
    : OrtAllocator{.version = ORT_API_VERSION} {
  Alloc = [](OrtAllocator* self, size_t size) {
    ++static_cast<CountingAllocator*>(self)->live;
    return std::malloc(size);
  };
  Free = [](OrtAllocator* self, void* memory) {
    static_cast<CountingAllocator*>(self)->live -= memory != nullptr;
    std::free(memory);
  };
  Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    return static_cast<const CountingAllocator*>(self)->info;
  };
}

}  // namespace ortolan::capi
