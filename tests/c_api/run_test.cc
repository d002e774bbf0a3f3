// Run, RunAsync, run options and IoBinding.

#include <chrono>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "tests/c_api/library.h"

namespace ortolan::capi {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using RunTest = ApiTest;

const char* const kX[] = {"x"};
const char* const kY[] = {"y"};

TEST_F(RunTest, FeedsAndFetchesByName) {
  Ort::Session session = Load("affine");
  const char* inputs[] = {"bias", "x"};
  const char* outputs[] = {"shape", "y"};
  const Ort::Value values[] = {MakeTensor<float>({2}, {100, 200}),
                               MakeTensor<float>({2, 2}, {1, 2, 3, 4})};
  const std::vector<Ort::Value> results =
      session.Run({}, inputs, values, 2, outputs, 2);
  EXPECT_THAT(Elements<int64_t>(results[0]), ElementsAre(2, 2));
  EXPECT_THAT(Elements(results[1]), ElementsAre(102, 206, 106, 212));
  // The override lasted for one run, and outputs outlive their session.
  const std::vector<Ort::Value> later =
      session.Run({}, kX, &values[1], 1, kY, 1);
  session = Ort::Session(nullptr);
  EXPECT_THAT(Elements(later[0]), ElementsAre(12, 26, 16, 32));
}

TEST_F(RunTest, FetchesAnOutputTwice) {
  const Ort::Value x = MakeTensor<float>({4}, {-1, 1, -2, 2});
  const char* outputs[] = {"y", "y"};
  for (const Ort::Value& y : Load("relu").Run({}, kX, &x, 1, outputs, 2))
    EXPECT_THAT(Elements(y), ElementsAre(0, 1, 0, 2));
}

TEST_F(RunTest, RefusesWrongInputsAndGoesOn) {
  Ort::Session session = Load("affine");
  const Ort::Value x = MakeTensor<float>({1, 2}, {1, 1});
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, RunAll(session, {"z"}, {x}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, RunAll(session, {""}, {x}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, RunAll(session, {"x"}, {nullptr}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                RunAll(session, {"x"}, {MakeTensor<double>({1, 2}, {1, 1})}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                RunAll(session, {"x"}, {MakeTensor<float>({2}, {1, 1})}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                RunAll(session, {"x"}, {MakeTensor<float>({2, 1}, {1, 1})}));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, session.Run({}, kX, &x, 1, kX, 1));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, session.Run({}, kX, &x, 1, kY, 0));
  EXPECT_THROWS(ApiVersion() > 24 ? ORT_FAIL : ORT_RUNTIME_EXCEPTION,
                RunAll(session, {}, {}));
  EXPECT_THAT(Elements(RunAll(session, {"x"}, {x})[0]), ElementsAre(12, 23));

  Ort::Session gather = Load("gather");
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, RunAll(gather, {"x", "i"},
                                             {MakeTensor<float>({3}, {1, 2, 3}),
                                              MakeTensor<int64_t>({1}, {3})}));
}

TEST_F(RunTest, FillsPreallocatedOutputs) {
  Ort::Session session = Load("affine");
  const Ort::Value x = MakeTensor<float>({1, 2}, {1, 1});
  std::vector<float> buffer(2);
  Ort::Value y = Borrow(buffer, {1, 2});
  session.Run({}, kX, &x, 1, kY, &y, 1);
  EXPECT_THAT(buffer, ElementsAre(12, 23));

  Ort::Value wrong_type = MakeTensor<int32_t>({1, 2}, {0, 0});
  Ort::Value wrong_shape = Borrow(buffer, {2, 1});
  Ort::Value too_large = MakeTensor<float>({2, 2}, {0, 0, 0, 0});
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                session.Run({}, kX, &x, 1, kY, &wrong_type, 1));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                session.Run({}, kX, &x, 1, kY, &wrong_shape, 1));
  EXPECT_NE(ThrownCode([&] { session.Run({}, kX, &x, 1, kY, &too_large, 1); }),
            ORT_OK);
}

TEST_F(RunTest, AnOutputMayShareMemoryWithAnInput) {
  if (!IsOrtolan())
    GTEST_SKIP() << "ONNX Runtime overwrites the input as it goes";
  std::vector<float> buffer = {1, 2, 3, 4};
  Ort::Value both = Borrow(buffer, {2, 2});
  Load("transpose").Run({}, kX, &both, 1, kY, &both, 1);
  EXPECT_THAT(buffer, ElementsAre(1, 3, 2, 4));
}

TEST_F(RunTest, TakesMisalignedMemory) {
  const float elements[] = {-1, 1, -2, 2};
  alignas(8) char bytes[34];
  std::memcpy(bytes + 1, elements, 16);
  const int64_t four = 4;
  const Ort::Value x = Ort::Value::CreateTensor(
      cpu_, bytes + 1, 16, &four, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  Ort::Value y = Ort::Value::CreateTensor(cpu_, bytes + 18, 16, &four, 1,
                                          ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  Load("relu").Run({}, kX, &x, 1, kY, &y, 1);
  float result[4];
  std::memcpy(result, bytes + 18, 16);
  EXPECT_THAT(result, ElementsAre(0, 1, 0, 2));
}

TEST_F(RunTest, AnyByteButZeroIsTrue) {
  if (!IsOrtolan()) GTEST_SKIP() << "in ONNX Runtime this is undefined";
  uint8_t bytes[] = {0, 1, 2, 255};
  const int64_t four = 4;
  Ort::Session session = Load("negate");
  const Ort::Value x = Ort::Value::CreateTensor(
      cpu_, bytes, 4, &four, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL);
  EXPECT_THAT(Elements<uint8_t>(RunAll(session, {"x"}, {x})[0]),
              ElementsAre(1, 0, 0, 0));
}

TEST_F(RunTest, PacksFourBitElements) {
  uint8_t packed[] = {0x21, 0x8F, 0x07};
  const int64_t five = 5;
  const Ort::Value q = Ort::Value::CreateTensor(
      cpu_, packed, 3, &five, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4);
  Ort::Session session = Load("narrow");
  const std::vector<Ort::Value> results = RunAll(
      session, {"q", "x"}, {q, MakeTensor<float>({5}, {3, -2, 0, 7, 1})});
  EXPECT_THAT(Elements(results[0]), ElementsAre(1, 2, -1, -8, 7));
  const auto* bytes = results[1].GetTensorData<uint8_t>();
  EXPECT_THAT((std::vector<int>{bytes[0], bytes[1], bytes[2] & 15}),
              ElementsAre(0xE3, 0x70, 0x01));
}

TEST_F(RunTest, PassesStrings) {
  Ort::Session session = Load("strings");
  const Ort::Value x =
      MakeStrings({"ż 大", "long enough to need memory of its own"});
  EXPECT_THAT(Strings(RunAll(session, {"x"}, {x})[0]),
              ElementsAre("ż 大", HasSubstr("own"), "ż 大", HasSubstr("own")));
  Ort::Value y = MakeStrings({"", "", "", "old"});
  session.Run({}, kX, &x, 1, kY, &y, 1);
  EXPECT_EQ(Strings(y)[2], "ż 大");
}

TEST_F(RunTest, PassesSequences) {
  Ort::Session session = Load("sequence");
  std::vector<Ort::Value> items;
  items.push_back(MakeTensor<float>({1}, {1}));
  std::vector<float> last = {2};
  const std::vector<Ort::Value> results =
      RunAll(session, {"items", "x"},
             {Ort::Value::CreateSequence(items), Borrow(last)});
  last[0] = 0;
  ASSERT_EQ(results[0].GetCount(), 2);
  EXPECT_THAT(Elements(results[0].GetValue(1, allocator_)), ElementsAre(2));
}

TEST_F(RunTest, PassesMaps) {
  Ort::Session zip = Load("zip_map");
  const Ort::Value map =
      RunAll(zip, {"x"}, {MakeTensor<float>({1, 2}, {1, 2})})[0].GetValue(
          0, allocator_);
  EXPECT_THAT(Strings(map.GetValue(0, allocator_)), ElementsAre("a", "b"));
  EXPECT_THAT(Elements(map.GetValue(1, allocator_)), ElementsAre(2, 1));

  Ort::Session dictionary = Load("dictionary");
  const Ort::Value x = Ort::Value::CreateMap(MakeTensor<int64_t>({2}, {7, 5}),
                                             MakeTensor<float>({2}, {1, 2}));
  EXPECT_THAT(Elements(RunAll(dictionary, {"x"}, {x})[0]),
              ElementsAre(2, 0, 1));
}

TEST_F(RunTest, PassesOptionals) {
  Ort::Session session = Load("optional");
  const std::vector<Ort::Value> full =
      RunAll(session, {"x"}, {MakeTensor<float>({2}, {1, 2})});
  EXPECT_THAT(Elements<uint8_t>(full[0]), ElementsAre(1));
  EXPECT_THAT(Elements(full[1]), ElementsAre(1, 2));

  const std::vector<Ort::Value> empty = RunAll(session, {}, {});
  EXPECT_THAT(Elements<uint8_t>(empty[0]), ElementsAre(0));
  EXPECT_FALSE(empty[1].HasValue());
  if (!IsOrtolan()) return;  // ONNX Runtime crashes.
  EXPECT_THAT(Elements<uint8_t>(RunAll(session, {"x"}, {empty[1]})[0]),
              ElementsAre(0));
}

TEST_F(RunTest, RunOptionsKeepTheirSettings) {
  Ort::RunOptions options;
  EXPECT_EQ(options.GetRunLogSeverityLevel(), -1);
  options.SetRunTag("tag")
      .SetRunLogSeverityLevel(3)
      .SetRunLogVerbosityLevel(2)
      .AddConfigEntry("key", "value");
  EXPECT_STREQ(options.GetRunTag(), "tag");
  EXPECT_EQ(options.GetRunLogSeverityLevel(), 3);
  EXPECT_EQ(options.GetRunLogVerbosityLevel(), 2);
  EXPECT_STREQ(options.GetConfigEntry("key"), "value");
  EXPECT_EQ(options.GetConfigEntry("absent"), nullptr);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, options.AddConfigEntry("", "value"));
}

TEST_F(RunTest, Terminates) {
  Ort::RunOptions options;
  Ort::Session endless = Load("endless");
  {
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      options.SetTerminate();
    });
    EXPECT_THROWS(ORT_FAIL, RunAll(endless, {"x"},
                                   {MakeTensor<float>({1}, {1})}, options));
  }
  Ort::Session relu = Load("relu");
  const Ort::Value x = MakeTensor<float>({4}, {1, 2, 3, 4});
  EXPECT_THROWS(ORT_FAIL, RunAll(relu, {"x"}, {x}, options));
  options.UnsetTerminate();
  EXPECT_THROWS(ORT_OK, RunAll(relu, {"x"}, {x}, options));
}

TEST_F(RunTest, ProfilesOneRun) {
  if (ApiVersion() < 25) GTEST_SKIP() << "needs API 25";
  const std::filesystem::path folder = testing::TempDir() + "runs";
  std::filesystem::create_directory(folder);
  Ort::RunOptions options;
  Ort::Session session = Load("relu");
  const Ort::Value x = MakeTensor<float>({4}, {1, 2, 3, 4});
  EXPECT_ORT(ORT_OK,
             RunOptionsEnableProfiling(options, (folder / "run").c_str()));
  RunAll(session, {"x"}, {x}, options);
  EXPECT_ORT(ORT_OK, RunOptionsDisableProfiling(options));
  RunAll(session, {"x"}, {x}, options);
  std::vector<std::string> files;
  for (const auto& file : std::filesystem::directory_iterator(folder))
    files.push_back(ReadFile(file.path()));
  EXPECT_THAT(files, ElementsAre(HasSubstr("\"only_kernel_time\"")));
}

struct AsyncRun {
  void Start(Ort::Session& session, const char* const* input_name) {
    session.RunAsync(
        options, input_name, &x, 1, kY, &y, 1,
        [](void* self, OrtValue**, size_t count, OrtStatus* status) {
          auto& run = *static_cast<AsyncRun*>(self);
          run.output_count = count;
          run.owned_session = Ort::Session(nullptr);
          std::promise<OrtErrorCode>(std::move(run.done))
              .set_value(Code(status));
        },
        this);
  }

  Ort::Value x = MakeTensor<float>({4}, {-1, 1, -2, 2});
  Ort::Value y{nullptr};
  Ort::RunOptions options;
  Ort::Session owned_session{nullptr};
  size_t output_count = 9;
  std::promise<OrtErrorCode> done;
  std::future<OrtErrorCode> code = done.get_future();
};

TEST_F(RunTest, RunsInTheBackground) {
  options_.SetIntraOpNumThreads(2);
  Ort::Session session = Load("relu");
  std::vector<AsyncRun> runs(50);
  for (AsyncRun& run : runs) run.Start(session, kX);
  for (AsyncRun& run : runs) {
    ASSERT_EQ(run.code.get(), ORT_OK);
    EXPECT_EQ(run.output_count, 1);
    EXPECT_THAT(Elements(run.y), ElementsAre(0, 1, 0, 2));
  }
  AsyncRun failing;
  failing.Start(session, kY);
  EXPECT_EQ(failing.code.get(), ORT_INVALID_ARGUMENT);
  EXPECT_EQ(failing.output_count, 0);
}

TEST_F(RunTest, ASessionMayBeReleasedDuringBackgroundRuns) {
  if (!IsOrtolan()) GTEST_SKIP() << "in ONNX Runtime this is undefined";
  std::vector<AsyncRun> runs(50);
  {
    Ort::Session session = Load("relu");
    for (AsyncRun& run : runs) run.Start(session, kX);
  }
  for (AsyncRun& run : runs)
    EXPECT_EQ(run.code.wait_for(std::chrono::seconds(0)),
              std::future_status::ready);

  AsyncRun releasing;
  releasing.owned_session = Load("relu");
  releasing.Start(releasing.owned_session, kX);
  EXPECT_EQ(releasing.code.get(), ORT_OK);
}

TEST_F(RunTest, BindsInputsAndOutputs) {
  Ort::Session session = Load("affine");
  Ort::IoBinding binding(session);
  EXPECT_THAT(binding.GetOutputNames(), IsEmpty());
  EXPECT_THAT(binding.GetOutputValues(), IsEmpty());

  std::vector<float> x = {1, 1};
  std::vector<float> y(2);
  binding.BindInput("x", MakeTensor<float>({1, 2}, {9, 9}));
  binding.BindInput("x", Borrow(x, {1, 2}));
  binding.BindOutput("shape", cpu_);
  binding.BindOutput("y", Borrow(y, {1, 2}));
  binding.SynchronizeInputs();
  session.Run({}, binding);
  binding.SynchronizeOutputs();
  EXPECT_THAT(y, ElementsAre(12, 23));
  EXPECT_THAT(binding.GetOutputNames(), ElementsAre("shape", "y"));
  EXPECT_THAT(Elements<int64_t>(binding.GetOutputValues()[0]),
              ElementsAre(1, 2));

  x[0] = 2;
  session.Run({}, binding);
  EXPECT_THAT(y, ElementsAre(14, 23));
  EXPECT_EQ(binding.GetOutputValues()[1].GetTensorData<float>(), y.data());

  binding.ClearBoundInputs();
  EXPECT_NE(ThrownCode([&] { session.Run({}, binding); }), ORT_OK);
  binding.ClearBoundOutputs();
  EXPECT_THAT(binding.GetOutputNames(), IsEmpty());

  binding.BindInput("x", Borrow(x, {1, 2}));
  binding.BindOutput("z", cpu_);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, session.Run({}, binding));
  EXPECT_THROWS(ORT_FAIL, binding.BindInput("z", Borrow(x)));
}

}  // namespace
}  // namespace ortolan::capi
