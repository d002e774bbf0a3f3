// Tensors, strings, sequences, maps and their type information.

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "tests/c_api/library.h"

namespace ortolan::capi {
namespace {

using ::testing::ElementsAre;
using ::testing::StrEq;
using ValueTest = ApiTest;

constexpr auto kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;

TEST_F(ValueTest, BorrowsTheCallersMemory) {
  std::vector<float> elements = {0, 1, 2, 3, 4, 5};
  Ort::Value tensor = Borrow(elements, {2, 3});
  EXPECT_TRUE(tensor.IsTensor());
  EXPECT_TRUE(tensor.HasValue());
  EXPECT_FALSE(tensor.IsSparseTensor());
  EXPECT_EQ(tensor.GetTensorData<float>(), elements.data());
  EXPECT_EQ(tensor.GetTensorMutableData<float>(), elements.data());
  EXPECT_EQ(tensor.GetTensorSizeInBytes(), 24);
  EXPECT_EQ(tensor.GetTensorMemoryInfo().GetAllocatorName(), "Cpu");
  EXPECT_EQ(&tensor.At<float>({1, 1}), &elements[4]);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, tensor.At<float>({2, 0}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, tensor.At<float>({0, -1}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, tensor.At<float>({1}));

  EXPECT_EQ(tensor.GetTypeInfo().GetONNXType(), ONNX_TYPE_TENSOR);
  EXPECT_THAT(tensor.GetTypeInfo().GetTensorTypeAndShapeInfo().GetShape(),
              ElementsAre(2, 3));
  ONNXTensorElementDataType type;
  const int64_t* dims = nullptr;
  size_t rank = 0;
  EXPECT_ORT(ORT_OK, GetTensorElementTypeAndShapeDataReference(tensor, &type,
                                                               &dims, &rank));
  EXPECT_EQ(type, kFloat);
  EXPECT_THAT(std::vector(dims, dims + rank), ElementsAre(2, 3));
}

TEST_F(ValueTest, RefusesImpossibleTensors) {
  std::vector<float> elements(4);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, Borrow(elements, {5}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, Borrow(elements, {-1}));
  EXPECT_NE(ThrownCode([&] {
              Borrow(elements, {int64_t{1} << 40, int64_t{1} << 40});
            }),
            ORT_OK);
  const int64_t one = 1;
  EXPECT_THROWS(
      ORT_NOT_IMPLEMENTED,
      Ort::Value::CreateTensor(allocator_, &one, 1,
                               ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED));
}

TEST_F(ValueTest, EmptyAndScalarTensors) {
  EXPECT_EQ(MakeTensor<float>({2, 0}, {}).GetTensorRawData(), nullptr);
  const Ort::Value scalar = MakeTensor<int64_t>({}, {7});
  EXPECT_EQ(scalar.GetTensorTypeAndShapeInfo().GetDimensionsCount(), 0);
  EXPECT_THAT(Elements<int64_t>(scalar), ElementsAre(7));
}

TEST_F(ValueTest, SizesOfEachType) {
  const int64_t five = 5;
  // Bytes for five elements, by type number; 0 for strings and complex numbers.
  const size_t sizes[] = {0, 20, 5,  5, 10, 10, 20, 40, 0, 5, 10, 40, 20, 40,
                          0, 0,  10, 5, 5,  5,  5,  3,  3, 3, 2,  2,  5};
  for (size_t number = 0; number < std::size(sizes); ++number) {
    // API 24 names the 2-bit types, but cannot make them.
    if (sizes[number] == 0 || (number >= 24 && ApiVersion() == 24)) continue;
    SCOPED_TRACE(number);
    const auto type = static_cast<ONNXTensorElementDataType>(number);
    const Ort::Value tensor =
        Ort::Value::CreateTensor(allocator_, &five, 1, type);
    EXPECT_EQ(tensor.GetTensorSizeInBytes(), sizes[number]);
    EXPECT_EQ(tensor.GetTensorTypeAndShapeInfo().GetElementType(), type);
  }
}

TEST_F(ValueTest, ReturnsMemoryToItsAllocator) {
  CountingAllocator own;
  const int64_t two = 2;
  {
    const Ort::Value allocated = Ort::Value::CreateTensor<float>(&own, &two, 1);
    const Ort::Value adopted =
        Ort::Value::CreateTensor(&own, own.Alloc(&own, 8), 8, &two, 1, kFloat);
    EXPECT_EQ(own.live, 2);
  }
  EXPECT_EQ(own.live, 0);
}

TEST_F(ValueTest, CopiesBetweenTensors) {
  const Ort::Value source = MakeTensor<float>({2}, {1, 2});
  Ort::Value destination = MakeTensor<float>({2}, {0, 0});
  const OrtValue* from = source;
  OrtValue* to = destination;
  EXPECT_ORT(ORT_INVALID_ARGUMENT, CopyTensors(env_, &from, &to, nullptr, 0));
  if (!IsOrtolan())
    return;  // ONNX Runtime copies only to and from other devices.
  EXPECT_ORT(ORT_OK, CopyTensors(env_, &from, &to, nullptr, 1));
  EXPECT_THAT(Elements(destination), ElementsAre(1, 2));
}

TEST_F(ValueTest, ReadsAndWritesStrings) {
  Ort::Value tensor = MakeStrings({"one", "", "three"});
  tensor.FillStringTensorElement("1", 0);
  std::memcpy(tensor.GetResizedStringTensorElementBuffer(1, 3), "a\0b", 3);
  EXPECT_THAT(Strings(tensor),
              ElementsAre("1", std::string("a\0b", 3), "three"));

  std::string content(tensor.GetStringTensorDataLength(), '?');
  size_t offsets[3];
  tensor.GetStringTensorContent(content.data(), content.size(), offsets, 3);
  EXPECT_EQ(content, std::string("1a\0bthree", 9));
  EXPECT_THAT(offsets, ElementsAre(0, 1, 4));

  const char* text = "x";
  size_t length = 0;
  EXPECT_ORT(ORT_FAIL,
             GetStringTensorContent(tensor, content.data(), 8, offsets, 3));
  EXPECT_ORT(ORT_FAIL,
             GetStringTensorContent(tensor, content.data(), 9, offsets, 2));
  EXPECT_ORT(ORT_FAIL, GetStringTensorElement(tensor, 4, 2, content.data()));
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             GetStringTensorElement(tensor, 9, 3, content.data()));
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             GetStringTensorElementLength(tensor, 3, &length));
  EXPECT_ORT(ORT_INVALID_ARGUMENT, FillStringTensorElement(tensor, text, 3));
  EXPECT_ORT(ORT_INVALID_ARGUMENT, FillStringTensor(tensor, &text, 1));
  EXPECT_ORT(ORT_INVALID_ARGUMENT, GetTensorSizeInBytes(tensor, &length));
  EXPECT_ORT(ORT_FAIL,
             GetStringTensorDataLength(MakeTensor<float>({1}, {1}), &length));
}

template <typename... Values>
std::vector<Ort::Value> List(Values... values) {
  std::vector<Ort::Value> list;
  (list.push_back(std::move(values)), ...);
  return list;
}

TEST_F(ValueTest, MakesSequences) {
  Ort::Value sequence = Ort::Value::CreateSequence(
      List(MakeTensor<float>({1}, {1}), MakeTensor<float>({2}, {2, 3})));
  ONNXType kind;
  EXPECT_ORT(ORT_OK, GetValueType(sequence, &kind));
  EXPECT_EQ(kind, ONNX_TYPE_SEQUENCE);
  EXPECT_FALSE(sequence.IsTensor());
  EXPECT_EQ(sequence.GetCount(), 2);
  sequence.GetValue(1, allocator_).At<float>({0}) = 100;
  EXPECT_THAT(Elements(sequence.GetValue(1, allocator_)), ElementsAre(2, 3));
  EXPECT_EQ(sequence.GetTypeInfo()
                .GetSequenceTypeInfo()
                .GetSequenceElementType()
                .GetTensorTypeAndShapeInfo()
                .GetElementType(),
            kFloat);

  EXPECT_THROWS(ORT_FAIL, sequence.GetValue(2, allocator_));
  EXPECT_THROWS(ORT_RUNTIME_EXCEPTION, sequence.GetTensorRawData());
  EXPECT_THROWS(ORT_FAIL, sequence.GetTensorTypeAndShapeInfo());
  EXPECT_THROWS(ORT_FAIL, MakeTensor<float>({1}, {1}).GetCount());
  EXPECT_THROWS(ORT_FAIL, Ort::Value::CreateSequence({}));
  EXPECT_THROWS(ORT_FAIL, Ort::Value::CreateSequence(
                              List(MakeTensor<float>({1}, {1}),
                                   MakeTensor<int64_t>({1}, {1}))));
  EXPECT_THROWS(ORT_FAIL,
                Ort::Value::CreateSequence(List(std::move(sequence))));
}

TEST_F(ValueTest, MapsAreSortedByKey) {
  Ort::Value map = Ort::Value::CreateMap(MakeStrings({"b", "a", "b"}),
                                         MakeTensor<float>({3}, {1, 2, 3}));
  EXPECT_EQ(map.GetCount(), 2);
  EXPECT_THAT(Strings(map.GetValue(0, allocator_)), ElementsAre("a", "b"));
  EXPECT_THAT(Elements(map.GetValue(1, allocator_)), ElementsAre(2, 1));
  EXPECT_THROWS(ORT_FAIL, map.GetValue(2, allocator_));

  const Ort::TypeInfo type = map.GetTypeInfo();
  EXPECT_EQ(type.GetONNXType(), ONNX_TYPE_MAP);
  EXPECT_EQ(type.GetMapTypeInfo().GetMapKeyType(),
            ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  EXPECT_EQ(type.GetMapTypeInfo()
                .GetMapValueType()
                .GetTensorTypeAndShapeInfo()
                .GetElementType(),
            kFloat);
  EXPECT_EQ(static_cast<const OrtSequenceTypeInfo*>(type.GetSequenceTypeInfo()),
            nullptr);
  Api().ReleaseMapTypeInfo(nullptr);
  Api().ReleaseSequenceTypeInfo(nullptr);

  const Ort::Value maps = Ort::Value::CreateSequence(List(std::move(map)));
  EXPECT_THAT(Elements(maps.GetValue(0, allocator_).GetValue(1, allocator_)),
              ElementsAre(2, 1));

  EXPECT_THROWS(ORT_FAIL, Ort::Value::CreateMap(MakeTensor<float>({1}, {1}),
                                                MakeTensor<float>({1}, {1})));
  EXPECT_THROWS(ORT_FAIL,
                Ort::Value::CreateMap(MakeStrings({"a"}),
                                      MakeTensor<float>({2}, {1, 2})));
}

TEST_F(ValueTest, BuildsShapeInformation) {
  const std::vector<std::string> names = {"n", ""};
  const Ort::TensorTypeAndShapeInfo info(kFloat, {-1, 3}, &names);
  EXPECT_TRUE(info.HasShape());
  EXPECT_EQ(info.GetElementType(), kFloat);
  EXPECT_THAT(info.GetShape(), ElementsAre(-1, 3));
  EXPECT_THAT(info.GetSymbolicDimensions(), ElementsAre(StrEq("n"), StrEq("")));
  EXPECT_THROWS(ORT_FAIL, info.GetElementCount());
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                Ort::TensorTypeAndShapeInfo(kFloat, {-2}));

  int64_t dims[2] = {9, 9};
  EXPECT_ORT(ORT_OK, GetDimensions(info, dims, 1));
  EXPECT_THAT(dims, ElementsAre(-1, 9));
}

}  // namespace
}  // namespace ortolan::capi
