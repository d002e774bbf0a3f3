// Session options, loading, and what a session tells of its model.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/c_api/library.h"

namespace ortolan::capi {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;
using ::testing::StrEq;
using ::testing::UnorderedElementsAre;

class SessionTest : public ApiTest {
 protected:
  Ort::Session LoadBytes(const std::string& bytes) {
    return {env_, bytes.data(), bytes.size(), options_};
  }

  static std::vector<float> RunOnOnes(Ort::Session session,
                                      const std::vector<int64_t>& shape) {
    std::vector<float> ones(shape.back(), 1);
    return Elements(RunAll(session, {"x"}, {Borrow(ones, shape)})[0]);
  }
};

TEST_F(SessionTest, LoadsFromFilesAndMemory) {
  const std::string path = ModelPath("affine");
  const std::string bytes = ReadFile(path);
  Ort::PrepackedWeightsContainer weights;
  EXPECT_THAT(RunOnOnes(LoadBytes(bytes), {1, 2}), ElementsAre(12, 23));
  EXPECT_THAT(
      RunOnOnes({env_, path.c_str(), Ort::SessionOptions(nullptr)}, {1, 2}),
      ElementsAre(12, 23));
  EXPECT_THAT(RunOnOnes({env_, path.c_str(), options_, weights}, {1, 2}),
              ElementsAre(12, 23));
  EXPECT_THAT(
      RunOnOnes({env_, bytes.data(), bytes.size(), options_, weights}, {1, 2}),
      ElementsAre(12, 23));
}

TEST_F(SessionTest, SaysWhyAModelDoesNotLoad) {
  EXPECT_THROWS(ORT_NO_SUCHFILE, Load("absent"));
  EXPECT_THROWS(ORT_INVALID_PROTOBUF, LoadBytes("<html>no model</html>"));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, LoadBytes(""));
  EXPECT_THROWS(ORT_INVALID_GRAPH, Load("wrong_type"));
  EXPECT_NE(ThrownCode([&] { Load("undefined_input"); }), ORT_OK);
  options_.SetLoadCancellationFlag(true);
  EXPECT_THROWS(ORT_MODEL_LOAD_CANCELED, Load("relu"));
  options_.SetLoadCancellationFlag(false);
  EXPECT_THROWS(ORT_OK, Load("relu"));
}

TEST_F(SessionTest, TuningChangesNoResult) {
  options_.SetIntraOpNumThreads(2)
      .SetInterOpNumThreads(2)
      .SetExecutionMode(ORT_PARALLEL)
      .SetDeterministicCompute(true);
  options_.EnableCpuMemArena()
      .DisableCpuMemArena()
      .EnableMemPattern()
      .DisableMemPattern();
  options_.SetCustomCreateThreadFn(nullptr)
      .SetCustomJoinThreadFn(nullptr)
      .SetCustomThreadCreationOptions(nullptr);
  options_.EnableProfiling("never").DisableProfiling();
  for (const GraphOptimizationLevel level :
       {ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED,
        ORT_ENABLE_LAYOUT, ORT_ENABLE_ALL}) {
    options_.SetGraphOptimizationLevel(level);
    EXPECT_THAT(RunOnOnes(Load("affine"), {1, 2}), ElementsAre(12, 23));
  }
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             SetSessionGraphOptimizationLevel(
                 options_, static_cast<GraphOptimizationLevel>(50)));
  if (ApiVersion() < 31) return;

  int pattern = 1;
  ExecutionMode mode = ORT_SEQUENTIAL;
  EXPECT_ORT(ORT_OK, GetMemPatternEnabled(options_, &pattern));
  EXPECT_ORT(ORT_OK, GetSessionExecutionMode(options_, &mode));
  EXPECT_EQ(pattern, 0);
  EXPECT_EQ(mode, ORT_PARALLEL);
  EXPECT_ORT(ORT_OK, SessionOptionsSetWeightlessSourceModelBuffer(options_,
                                                                  "bytes", 5));
  EXPECT_ORT(ORT_OK, SessionOptionsSetEpContextDataReadFunc(options_, nullptr,
                                                            nullptr));
  EXPECT_NE(Code(Api().SetPerSessionThreadPoolCallbacks(nullptr, nullptr)),
            ORT_OK);
}

TEST_F(SessionTest, KeepsConfigEntries) {
  options_.AddConfigEntry("key", "old").AddConfigEntry("key", "value");
  const Ort::SessionOptions clone = options_.Clone();
  options_.AddConfigEntry("later", "");
  EXPECT_EQ(clone.GetConfigEntry("key"), "value");
  EXPECT_FALSE(clone.HasConfigEntry("later"));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, clone.GetConfigEntry("later"));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, options_.AddConfigEntry("", "value"));

  char buffer[4];
  size_t size = sizeof buffer;
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             GetSessionConfigEntry(clone, "key", buffer, &size));
  EXPECT_EQ(size, 6);
  OrtKeyValuePairs* entries = nullptr;
  EXPECT_ORT(ORT_OK, GetSessionOptionsConfigEntries(clone, &entries));
  EXPECT_THAT(Ort::KeyValuePairs(entries).GetKeyValuePairs(),
              ElementsAre(Pair("key", "value")));
}

TEST_F(SessionTest, ChoosesTheBackend) {
  if (!IsOrtolan()) GTEST_SKIP() << "ONNX Runtime has no backends";
  const auto log_of_loading = [&] {
    std::string log;
    options_.SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
    const auto append = [](void* text, OrtLoggingLevel, const char*,
                           const char*, const char*, const char* message) {
      *static_cast<std::string*>(text) += message;
    };
    EXPECT_ORT(ORT_OK, SetUserLoggingFunction(options_, append, &log));
    Load("relu");
    return log;
  };
  EXPECT_THAT(log_of_loading(), HasSubstr("backend onednn"));
  setenv("ORTOLAN_BACKEND", "reference", 1);
  EXPECT_THAT(log_of_loading(), HasSubstr("backend reference"));
  options_.AddConfigEntry("ortolan.backend", "onednn");
  EXPECT_THAT(log_of_loading(), HasSubstr("backend onednn"));
  unsetenv("ORTOLAN_BACKEND");
  options_.AddConfigEntry("ortolan.backend", "abacus");
  EXPECT_EQ(ThrownCode(log_of_loading), ORT_INVALID_ARGUMENT);
}

TEST_F(SessionTest, KeepsToAMemoryLimitAndRefusesOrtFiles) {
  if (!IsOrtolan()) GTEST_SKIP() << "ONNX Runtime does neither";
  EXPECT_THROWS(ORT_NOT_IMPLEMENTED, Ort::Session(env_, "model.ort", options_));
  options_.AddConfigEntry("ortolan.memory_limit", "1000");
  EXPECT_THROWS(ORT_FAIL, Load("external"));
}

TEST_F(SessionTest, DescribesInputsAndOutputs) {
  const Ort::Session session = Load("affine");
  EXPECT_THAT(session.GetInputNames(), ElementsAre("x"));
  EXPECT_THAT(session.GetOutputNames(), ElementsAre("y", "shape"));
  // The wrapper's GetOverridableInitializerNames leaks.
  EXPECT_EQ(session.GetOverridableInitializerCount(), 1);
  EXPECT_STREQ(session
                   .GetOverridableInitializerNameAllocated(
                       0, Ort::AllocatorWithDefaultOptions())
                   .get(),
               "bias");
  EXPECT_THAT(session.GetOverridableInitializerTypeInfo(0)
                  .GetTensorTypeAndShapeInfo()
                  .GetShape(),
              ElementsAre(2));
  EXPECT_EQ(
      session.GetOutputTypeInfo(1).GetTensorTypeAndShapeInfo().GetElementType(),
      ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  EXPECT_THROWS(ORT_FAIL, session.GetInputTypeInfo(1));
  EXPECT_THROWS(ORT_FAIL, session.GetOutputNameAllocated(2, allocator_));

  const Ort::TypeInfo input = session.GetInputTypeInfo(0);
  EXPECT_THAT(input.GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(-1, 2));
  EXPECT_THAT(input.GetTensorTypeAndShapeInfo().GetSymbolicDimensions(),
              ElementsAre(StrEq("batch"), StrEq("")));
  const char* denotation = nullptr;
  size_t length = 0;
  EXPECT_ORT(ORT_OK, GetDenotationFromTypeInfo(input, &denotation, &length));
  EXPECT_EQ(std::string(denotation, length), "TENSOR");
}

TEST_F(SessionTest, DescribesNestedTypes) {
  const Ort::TypeInfo maps = Load("zip_map").GetOutputTypeInfo(0);
  EXPECT_EQ(maps.GetONNXType(), ONNX_TYPE_SEQUENCE);
  EXPECT_EQ(static_cast<const OrtTensorTypeAndShapeInfo*>(
                maps.GetTensorTypeAndShapeInfo()),
            nullptr);
  EXPECT_EQ(maps.GetSequenceTypeInfo()
                .GetSequenceElementType()
                .GetMapTypeInfo()
                .GetMapKeyType(),
            ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);

  const Ort::TypeInfo optional = Load("optional").GetInputTypeInfo(0);
  EXPECT_EQ(optional.GetONNXType(), ONNX_TYPE_OPTIONAL);
  EXPECT_THAT(optional.GetOptionalTypeInfo()
                  .GetOptionalElementType()
                  .GetTensorTypeAndShapeInfo()
                  .GetShape(),
              ElementsAre(2));
}

TEST_F(SessionTest, ReadsMetadataThroughTheClientsAllocator) {
  const Ort::ModelMetadata metadata = Load("affine").GetModelMetadata();
  CountingAllocator own;
  EXPECT_STREQ(metadata.GetProducerNameAllocated(&own).get(), "producer");
  EXPECT_STREQ(metadata.GetGraphNameAllocated(&own).get(), "affine");
  EXPECT_STREQ(metadata.GetDomainAllocated(&own).get(), "example.domain");
  EXPECT_STREQ(metadata.GetDescriptionAllocated(&own).get(), "about the model");
  EXPECT_STREQ(metadata.GetGraphDescriptionAllocated(&own).get(),
               "about the graph");
  EXPECT_STREQ(metadata.LookupCustomMetadataMapAllocated("song", &own).get(),
               "short");
  EXPECT_EQ(metadata.LookupCustomMetadataMapAllocated("absent", &own), nullptr);
  EXPECT_EQ(metadata.GetVersion(), 7);
  std::vector<std::string> keys;
  for (const auto& key : metadata.GetCustomMetadataMapKeysAllocated(&own))
    keys.emplace_back(key.get());
  EXPECT_THAT(keys, UnorderedElementsAre("colour", "song"));
  EXPECT_EQ(own.live, 0);
}

TEST_F(SessionTest, FixesFreeDimensions) {
  Ort::SessionOptions by_denotation;
  EXPECT_ORT(ORT_OK, AddFreeDimensionOverride(by_denotation, "DATA_BATCH", 5));
  const Ort::Session session(env_, ModelPath("affine").c_str(), by_denotation);
  EXPECT_THAT(
      session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(),
      ElementsAre(5, 2));

  options_.AddFreeDimensionOverrideByName("batch", 3);
  EXPECT_THAT(
      Load("affine").GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(),
      ElementsAre(3, 2));
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, RunOnOnes(Load("affine"), {1, 2}));
}

TEST_F(SessionTest, ReplacesAnInitializer) {
  std::vector<float> scale = {5, 7};
  const Ort::Value tensor = Borrow(scale);
  options_.AddInitializer("scale", tensor)
      .AddInitializer("not_in_the_model", tensor);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, options_.AddInitializer("scale", tensor));
  EXPECT_THAT(RunOnOnes(Load("affine"), {1, 2}), ElementsAre(15, 27));
}

TEST_F(SessionTest, TakesExternalDataFromTensors) {
  std::vector<float> weight(512, 4);
  std::vector<Ort::Value> tensors;
  tensors.push_back(Borrow(weight));
  options_.AddExternalInitializers({"weight"}, tensors);
  EXPECT_EQ(RunOnOnes(LoadBytes(ReadFile(ModelPath("external"))), {512})[9], 5);
  EXPECT_THROWS(ORT_FAIL, Load("relu"));
}

TEST_F(SessionTest, TakesExternalDataFromFilesInMemory) {
  std::string file = ReadFile("tests/c_api/models/external.bin");
  options_.AddExternalInitializersFromFilesInMemory(
      {"external.bin"}, {file.data()}, {file.size()});
  EXPECT_EQ(RunOnOnes(LoadBytes(ReadFile(ModelPath("external"))), {512})[9],
            10);
}

TEST_F(SessionTest, SavesTheOptimisedModel) {
  const std::string path = testing::TempDir() + "optimised.onnx";
  options_.SetOptimizedModelFilePath(path.c_str())
      .SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  Load("foldable");
  EXPECT_THAT(ReadFile(path), AllOf(HasSubstr("Add"), Not(HasSubstr("Mul"))));
  EXPECT_THAT(RunOnOnes({env_, path.c_str(), Ort::SessionOptions()}, {2}),
              ElementsAre(4, 9));
}

TEST_F(SessionTest, SavesWeightsBesideTheOptimisedModel) {
  const std::string path = testing::TempDir() + "split.onnx";
  options_.SetOptimizedModelFilePath(path.c_str())
      .SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
  options_.AddConfigEntry(
      "session.optimized_model_external_initializers_file_name", "split.bin");
  Load("external");
  EXPECT_EQ(std::filesystem::file_size(testing::TempDir() + "split.bin"), 2048);
  EXPECT_EQ(RunOnOnes({env_, path.c_str(), Ort::SessionOptions()}, {512})[9],
            10);
}

TEST_F(SessionTest, ProfilesASession) {
  EXPECT_STREQ(Load("relu").EndProfilingAllocated(allocator_).get(), "");
  const std::string prefix = testing::TempDir() + "profile";
  options_.EnableProfiling(prefix.c_str());
  Ort::Session session = Load("relu");
  RunAll(session, {"x"}, {MakeTensor<float>({4}, {1, 2, 3, 4})});
  EXPECT_GT(session.GetProfilingStartTimeNs(), 0);
  const std::string path = session.EndProfilingAllocated(allocator_).get();
  EXPECT_THAT(path, StartsWith(prefix + "_"));
  EXPECT_THAT(ReadFile(path), AllOf(HasSubstr("\"session_initialization\""),
                                    HasSubstr("\"model_run\""),
                                    HasSubstr("\"only_kernel_time\"")));
  EXPECT_STREQ(session.EndProfilingAllocated(allocator_).get(), "");
}

TEST_F(SessionTest, ReportsWhereNodesRun) {
  EXPECT_THROWS(ORT_FAIL, Load("relu").GetEpGraphAssignmentInfo());
  options_.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
  const Ort::Session session = Load("relu");
  const auto subgraphs = session.GetEpGraphAssignmentInfo();
  ASSERT_EQ(subgraphs.size(), 1);
  EXPECT_EQ(subgraphs[0].GetEpName(), "CPUExecutionProvider");
  const auto node = subgraphs[0].GetNodes().at(0);
  EXPECT_EQ(node.GetName(), "only");
  EXPECT_EQ(node.GetDomain(), "");
  EXPECT_EQ(node.GetOperatorType(), "Relu");
}

}  // namespace
}  // namespace ortolan::capi
