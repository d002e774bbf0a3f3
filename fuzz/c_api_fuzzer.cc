// A libFuzzer target: any sequence of C API calls that keeps the ownership
// rules must end in results or errors. Objects may be null, and all else may be
// wrong.

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <semaphore>
#include <string>
#include <utility>
#include <vector>

#include "abi/api/table.h"
#include "abi/objects/api_table.h"
#include "onnx/defs/parser.h"

namespace ortolan::capi {
namespace {

const ApiTable& api =
    *static_cast<const ApiTable*>(ApiBase().GetApi(kApiVersion));

const std::vector<std::string>& Models() {
  static const std::vector<std::string> models = [] {
    std::vector<std::string> all;
    for (const char* graph : {
             "g (float[n] x, float[n] w) => (float[n] y, int64[1] z) <float[2] "
             "w = {1, 2}> { y = Add(x, w) z = Shape(x) }",
             "g (float[n, m] x) => (float[m, n] y, float[n, m] x) { y = "
             "Transpose(x) }",
             "g (string[n] x) => (string[m] y) { y = Concat <axis = 0> (x, x) "
             "}",
             "g (int4[n] x) => (int4[n] y) { y = Identity(x) }",
             "g (bool[n] x) => (bool[n] y) { y = Not(x) }",
             "g (seq(float[n]) w, float[n] x) => (seq(float[n]) y) { y = "
             "SequenceInsert(w, x) }",
             "g (optional(float[n]) x) => (bool z, optional(float[n]) y) { z = "
             "OptionalHasElement(x) y = Identity(x) }",
             "g (float[n, 2] x) => (seq(map(int64, float)) y) { y = "
             "ai.onnx.ml.ZipMap <classlabels_int64s = [2, 1]> (x) }",
             "g (map(int64, float) x) => (float[1, 2] y) { y = "
             "ai.onnx.ml.DictVectorizer <int64_vocabulary = [0, 1]> (x) }",
         }) {
      const std::string text =
          std::string(
              R"(<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>)") +
          graph;
      onnx::ModelProto model;
      if (!onnx::OnnxParser::Parse(model, text.c_str()).IsOK()) std::abort();
      all.push_back(model.SerializeAsString());
    }
    return all;
  }();
  return models;
}

bool Ok(OrtStatus* status) {
  if (status == nullptr) return true;
  if (api.GetErrorCode(status) == ORT_OK ||
      *api.GetErrorMessage(status) == '\0')
    std::abort();
  api.ReleaseStatus(status);
  return false;
}

// The live objects of one kind.
template <typename T>
class Pool {
 public:
  Pool(FuzzedDataProvider& data, void (*release)(T*))
      : data_(data), release_(release) {}
  ~Pool() { Clear(); }

  // Where a call may put a new object.
  T** New() { return &objects_.emplace_back(); }
  // Null if there is none.
  T* Any() {
    const auto live = [](T* object) { return object != nullptr; };
    if (objects_.empty()) return nullptr;
    const auto found =
        std::find_if(objects_.rbegin() + Position(), objects_.rend(), live);
    return found != objects_.rend() ? *found : nullptr;
  }
  void ReleaseOne() {
    if (!objects_.empty())
      release_(std::exchange(objects_[Position()], nullptr));
  }
  void Clear() {
    std::ranges::for_each(objects_, release_);
    objects_.clear();
  }

 private:
  size_t Position() {
    return data_.ConsumeIntegralInRange<size_t>(0, objects_.size() - 1);
  }

  FuzzedDataProvider& data_;
  void (*release_)(T*);
  std::deque<T*> objects_;
};

class Client {
 public:
  explicit Client(FuzzedDataProvider& data) : data_(data) {
    Ok(api.CreateEnv(ORT_LOGGING_LEVEL_FATAL, "fuzzer", &env_));
    Ok(api.GetAllocatorWithDefaultOptions(&allocator_));
    Ok(api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault,
                               memories_.New()));
    Ok(api.CreateSessionOptions(options_.New()));
  }
  ~Client() { api.ReleaseEnv(env_); }

  void Step() {
    constexpr void (Client::* kSteps[])() = {
        &Client::SetOption,  &Client::LoadModel,    &Client::ReadModel,
        &Client::MakeTensor, &Client::BorrowTensor, &Client::UseTensor,
        &Client::UseStrings, &Client::UseContainer, &Client::UseShape,
        &Client::Run,        &Client::Bind,         &Client::RunBound,
        &Client::Release,
    };
    (this->*data_.PickValueInArray(kSteps))();
  }

 private:
  int Number(int most) { return data_.ConsumeIntegralInRange(0, most); }
  size_t Index() {
    return data_.PickValueInArray<size_t>({0, 0, 1, 1, 2, 3, 100, SIZE_MAX});
  }
  const char* Name() {
    return data_.PickValueInArray<const char*>(
        {"x", "x", "y", "y", "w", "z", "n", "", nullptr});
  }
  // Tensors of these are small, or too large to try.
  int64_t Dimension() {
    return data_.PickValueInArray<int64_t>(
        {2, 2, 1, 1, 3, 5, 0, -1, int64_t{1} << 50, INT64_MAX, INT64_MIN});
  }
  std::vector<int64_t> Dimensions() {
    std::vector<int64_t> dims(data_.PickValueInArray({1, 1, 2, 0, 4}));
    for (int64_t& dim : dims) dim = Dimension();
    return dims;
  }
  ONNXTensorElementDataType Type() {
    return static_cast<ONNXTensorElementDataType>(
        data_.ConsumeBool() ? Number(31)
                            : data_.PickValueInArray({1, 1, 7, 8, 9, 22}));
  }

  void SetOption() {
    OrtSessionOptions* options = options_.Any();
    switch (Number(6)) {
      case 0:
        Ok(api.CloneSessionOptions(options, options_.New()));
        break;
      case 1:
        Ok(api.SetIntraOpNumThreads(options, Number(4) - 1));
        break;
      case 2:
        Ok(api.SetSessionGraphOptimizationLevel(
            options, static_cast<GraphOptimizationLevel>(Number(4))));
        break;
      case 3:
        Ok(api.AddFreeDimensionOverrideByName(options, Name(), Dimension()));
        break;
      case 4:
        Ok(api.AddInitializer(options, Name(), values_.Any()));
        break;
      case 5:
        Ok(api.AddSessionConfigEntry(
            options,
            data_.PickValueInArray({"ortolan.backend", "ortolan.memory_limit",
                                    "session.set_denormal_as_zero",
                                    "session.record_ep_graph_assignment_info",
                                    ""}),
            data_.PickValueInArray({"reference", "1", "300", "-1", ""})));
        break;
      default:
        Ok(api.CreateMemoryInfo(data_.PickValueInArray({"Cpu", "Cuda", ""}),
                                OrtArenaAllocator, Number(1), OrtMemTypeCPU,
                                memories_.New()));
    }
  }

  void LoadModel() {
    const std::string& model = Models()[Number(Models().size() - 1)];
    Ok(api.CreateSessionFromArray(
        env_, model.data(), model.size() - (Number(7) == 7 ? Number(30) : 0),
        options_.Any(), sessions_.New()));
  }

  void ReadModel() {
    const OrtSession* session = sessions_.Any();
    char* name = nullptr;
    if (Ok(data_.PickValueInArray({api.SessionGetInputName,
                                   api.SessionGetOutputName,
                                   api.SessionGetOverridableInitializerName})(
            session, Index(), allocator_, &name))) {
      Ok(api.AllocatorFree(allocator_, name));
    }
    Ok(data_.PickValueInArray(
        {api.SessionGetInputTypeInfo, api.SessionGetOutputTypeInfo})(
        session, Index(), types_.New()));

    const OrtTypeInfo* type = types_.Any();
    const OrtMapTypeInfo* map = nullptr;
    const OrtSequenceTypeInfo* sequence = nullptr;
    const OrtOptionalTypeInfo* optional = nullptr;
    Ok(api.CastTypeInfoToMapTypeInfo(type, &map));
    Ok(api.CastTypeInfoToSequenceTypeInfo(type, &sequence));
    Ok(api.CastTypeInfoToOptionalTypeInfo(type, &optional));
    Ok(api.GetMapValueType(map, types_.New()));
    Ok(api.GetSequenceElementType(sequence, types_.New()));
    Ok(api.GetOptionalContainedTypeInfo(optional, types_.New()));
  }

  // Writes every byte that the API says the tensor has.
  void Fill(OrtValue* value) {
    void* bytes = nullptr;
    size_t size = 0;
    if (Ok(api.GetTensorSizeInBytes(value, &size)) &&
        Ok(api.GetTensorMutableData(value, &bytes)) && size > 0) {
      std::memset(bytes, Number(255), size);
    }
  }

  void MakeTensor() {
    const std::vector<int64_t> dims = Dimensions();
    OrtValue** value = values_.New();
    if (Ok(api.CreateTensorAsOrtValue(allocator_, dims.data(), dims.size(),
                                      Type(), value)))
      Fill(*value);
  }

  void BorrowTensor() {
    const std::vector<int64_t> dims = Dimensions();
    if (buffers_.empty() || data_.ConsumeBool())
      buffers_.emplace_back(Number(100), Number(255));
    std::vector<char>& buffer = buffers_.back();
    const size_t offset = std::min<size_t>(Number(4), buffer.size());
    Ok(api.CreateTensorWithDataAsOrtValue(
        memories_.Any(), buffer.data() + offset, buffer.size() - offset,
        dims.data(), dims.size(), Type(), values_.New()));
  }

  void UseTensor() {
    OrtValue* value = values_.Any();
    const OrtValue* source = values_.Any();
    Fill(value);
    Ok(api.CopyTensors(env_, &source, &value, nullptr, 1));
    const std::vector<int64_t> index = Dimensions();
    void* element = nullptr;
    if (Ok(api.TensorAt(value, index.data(), index.size(), &element)))
      *static_cast<char*>(element) = 1;
    Ok(api.GetTypeInfo(value, types_.New()));
    Ok(api.GetTensorTypeAndShape(value, shapes_.New()));
  }

  void UseStrings() {
    OrtValue* value = values_.Any();
    std::vector<const char*> texts(Number(4));
    for (const char*& text : texts) text = Name();
    Ok(api.FillStringTensor(value, texts.data(), texts.size()));
    Ok(api.FillStringTensorElement(value, Name(), Index()));
    char* element = nullptr;
    const size_t length = Number(40);
    if (Ok(api.GetResizedStringTensorElementBuffer(value, Index(), length,
                                                   &element)))
      std::memset(element, 'a', length);
    std::vector<char> buffer(Number(60));
    std::vector<size_t> offsets(Number(4));
    Ok(api.GetStringTensorContent(value, buffer.data(), buffer.size(),
                                  offsets.data(), offsets.size()));
    Ok(api.GetStringTensorElement(value, buffer.size(), Index(),
                                  buffer.data()));
  }

  void UseContainer() {
    std::vector<const OrtValue*> parts(Number(3));
    for (const OrtValue*& part : parts) part = values_.Any();
    Ok(api.CreateValue(parts.data(), parts.size(),
                       static_cast<ONNXType>(1 + Number(2)), values_.New()));
    const OrtValue* container = values_.Any();
    Ok(api.GetValue(container, static_cast<int>(Index()), allocator_,
                    values_.New()));
  }

  void UseShape() {
    if (data_.ConsumeBool())
      Ok(api.CreateTensorTypeAndShapeInfo(shapes_.New()));
    OrtTensorTypeAndShapeInfo* shape = shapes_.Any();
    std::vector<int64_t> dims = Dimensions();
    std::vector<const char*> names(Number(3), Name());
    if (data_.ConsumeBool())
      Ok(api.SetDimensions(shape, dims.data(), dims.size()));
    if (data_.ConsumeBool())
      Ok(api.SetSymbolicDimensions(shape, names.data(), names.size()));
    size_t count = 0;
    Ok(api.SetTensorElementType(shape, Type()));
    Ok(api.GetDimensions(shape, dims.data(), dims.size()));
    Ok(api.GetSymbolicDimensions(shape, names.data(), names.size()));
    Ok(api.GetTensorShapeElementCount(shape, &count));
  }

  void Run() {
    std::vector<const char*> input_names = {"x", Name()};
    std::vector<const char*> output_names = {"y", Name()};
    const std::vector<const OrtValue*> inputs = {values_.Any(), values_.Any()};
    const std::vector<OrtValue*> given = {
        Number(3) == 3 ? values_.Any() : nullptr,
        Number(3) == 3 ? values_.Any() : nullptr};
    std::vector<OrtValue*> outputs = given;
    const size_t input_count = (Number(2) + 1) % 3;
    const size_t output_count = (Number(2) + 1) % 3;
    if (Number(7) < 7) {
      Ok(api.Run(sessions_.Any(), nullptr, input_names.data(), inputs.data(),
                 input_count, output_names.data(), output_count,
                 outputs.data()));
    } else {
      static std::binary_semaphore done(0);
      const auto callback = [](void*, OrtValue**, size_t, OrtStatus* status) {
        Ok(status);
        done.release();
      };
      if (Ok(api.RunAsync(sessions_.Any(), nullptr, input_names.data(),
                          inputs.data(), input_count, output_names.data(),
                          output_count, outputs.data(), callback, nullptr)))
        done.acquire();
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (given[i] == nullptr) *values_.New() = outputs[i];
    }
  }

  void Bind() {
    OrtIoBinding* binding = bindings_.Any();
    switch (Number(4)) {
      case 0:
        Ok(api.CreateIoBinding(sessions_.Any(), bindings_.New()));
        break;
      case 1:
        Ok(api.BindInput(binding, Name(), values_.Any()));
        break;
      case 2:
        Ok(api.BindOutput(binding, Name(), values_.Any()));
        break;
      case 3:
        Ok(api.BindOutputToDevice(binding, Name(), memories_.Any()));
        break;
      default:
        api.ClearBoundOutputs(binding);
    }
  }

  void RunBound() {
    const OrtIoBinding* binding = bindings_.Any();
    Ok(api.RunWithBinding(sessions_.Any(), nullptr, binding));
    OrtValue** values = nullptr;
    size_t count = 0;
    if (!Ok(api.GetBoundOutputValues(binding, allocator_, &values, &count)))
      return;
    for (size_t i = 0; i < count; ++i) *values_.New() = values[i];
    Ok(api.AllocatorFree(allocator_, values));
  }

  void Release() {
    switch (Number(4)) {
      case 0:
        values_.ReleaseOne();
        break;
      case 1:
        options_.ReleaseOne();
        break;
      case 2:
        memories_.ReleaseOne();
        break;
      case 3:
        types_.ReleaseOne();
        break;
      default:
        // A binding must not outlive its session.
        bindings_.Clear();
        sessions_.ReleaseOne();
    }
  }

  FuzzedDataProvider& data_;
  OrtEnv* env_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  std::deque<std::vector<char>> buffers_;
  Pool<OrtMemoryInfo> memories_{data_, api.ReleaseMemoryInfo};
  Pool<OrtValue> values_{data_, api.ReleaseValue};
  Pool<OrtTypeInfo> types_{data_, api.ReleaseTypeInfo};
  Pool<OrtTensorTypeAndShapeInfo> shapes_{data_,
                                          api.ReleaseTensorTypeAndShapeInfo};
  Pool<OrtSessionOptions> options_{data_, api.ReleaseSessionOptions};
  Pool<OrtSession> sessions_{data_, api.ReleaseSession};
  Pool<OrtIoBinding> bindings_{data_, api.ReleaseIoBinding};
};

}  // namespace
}  // namespace ortolan::capi

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  FuzzedDataProvider data(bytes, size);
  ortolan::capi::Client client(data);
  for (int step = 0; step < 200 && data.remaining_bytes() > 0; ++step)
    client.Step();
  return 0;
}
