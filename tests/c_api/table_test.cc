// The table as a whole, statuses, environments, memory and devices.

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "tests/c_api/library.h"

namespace ortolan::capi {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::MatchesRegex;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

TEST(TableTest, ServesEachVersionUpToItsOwn) {
  EXPECT_THAT(Base().GetVersionString(), MatchesRegex(R"(1\.[0-9]+\.[0-9]+)"));
  if (IsOrtolan()) EXPECT_EQ(ApiVersion(), 31);
  for (uint32_t version = 1; version <= ApiVersion(); ++version)
    EXPECT_NE(Base().GetApi(version), nullptr);
  for (const uint32_t version : {0U, ApiVersion() + 1}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(Base().GetApi(version), nullptr);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                HasSubstr("is not available"));
  }
  EXPECT_EQ(Api().GetTrainingApi(ORT_API_VERSION), nullptr);
  if (ApiVersion() >= 28)
    EXPECT_EQ(Api().GetExperimentalFunction("nothing"), nullptr);
}

TEST(TableTest, EverySlotSurvivesNullArguments) {
  if (!IsOrtolan()) GTEST_SKIP() << "ONNX Runtime crashes";
  ASSERT_EQ(Slots().size(), kSlotCount);
  for (size_t i = 0; i < kSlotCount; ++i) {
    const Slot& slot = Slots()[i];
    SCOPED_TRACE(slot.name);
    const uintptr_t result = CallWithNulls(i);
    if (!slot.returns_status) continue;
    const Ort::Status status(reinterpret_cast<OrtStatus*>(result));
    if (slot.state.starts_with("left out")) {
      EXPECT_EQ(status.GetErrorCode(), ORT_NOT_IMPLEMENTED);
      EXPECT_THAT(status.GetErrorMessage(), HasSubstr(slot.name));
    } else if (slot.name != "CreateStatus" &&
               slot.name != "ReleaseAvailableProviders") {
      EXPECT_FALSE(status.IsOK());
    }
  }
}

TEST(StatusTest, KeepsItsCodeAndMessage) {
  const Ort::Status status("message", ORT_EP_FAIL);
  EXPECT_EQ(status.GetErrorCode(), ORT_EP_FAIL);
  EXPECT_EQ(status.GetErrorMessage(), "message");
}

TEST(KeyValuePairsTest, AddsReplacesAndRemoves) {
  Ort::KeyValuePairs pairs;
  pairs.Add("a", "1");
  pairs.Add("b", "2");
  pairs.Add("a", "3");
  pairs.Add("c", "");
  pairs.Add("", "dropped");
  pairs.Remove("b");
  pairs.Remove("absent");
  EXPECT_STREQ(pairs.GetValue("a"), "3");
  EXPECT_EQ(pairs.GetValue("b"), nullptr);
  EXPECT_THAT(pairs.GetKeyValuePairs(),
              UnorderedElementsAre(Pair("a", "3"), Pair("c", "")));
}

// Collects the log id of each message.
void Collect(void* ids, OrtLoggingLevel, const char*, const char* id,
             const char*, const char*) {
  static_cast<std::vector<std::string>*>(ids)->push_back(id);
}

void LoadRelu(const Ort::Env& env, const Ort::SessionOptions& options = {}) {
  Ort::Session session(env, ModelPath("relu").c_str(), options);
  EXPECT_THAT(Elements(RunAll(session, {"x"},
                              {MakeTensor<float>({4}, {-1, 0, 1, 2})})[0]),
              ElementsAre(0, 0, 1, 2));
}

TEST(EnvironmentTest, IsSharedAndOutlivedBySessions) {
  Ort::Env first;
  Ort::Env second;
  EXPECT_EQ(static_cast<OrtEnv*>(first), static_cast<OrtEnv*>(second));
  first.EnableTelemetryEvents().DisableTelemetryEvents();
  EXPECT_ORT(ORT_OK, SetLanguageProjection(first, ORT_PROJECTION_JAVA));
  first = Ort::Env(nullptr);
  LoadRelu(second);
}

TEST(EnvironmentTest, LogsAtTheChosenLevel) {
  std::vector<std::string> ids;
  Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "env", Collect, &ids);
  LoadRelu(env);
  EXPECT_THAT(ids, IsEmpty());

  Ort::SessionOptions options;
  options.SetLogId("chatty").SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
  EXPECT_ORT(ORT_OK, SetSessionLogVerbosityLevel(options, 1));
  LoadRelu(env, options);
  EXPECT_THAT(ids, Contains("chatty"));

  std::vector<std::string> own_ids;
  EXPECT_ORT(ORT_OK, SetUserLoggingFunction(options, Collect, &own_ids));
  LoadRelu(env, options);
  EXPECT_THAT(own_ids, Contains("chatty"));

  ids.clear();
  env.UpdateEnvWithCustomLogLevel(ORT_LOGGING_LEVEL_INFO);
  LoadRelu(env);
  EXPECT_FALSE(ids.empty());
}

TEST(EnvironmentTest, LendsGlobalThreads) {
  Ort::SessionOptions options;
  options.DisablePerSessionThreads();
  EXPECT_THROWS(ORT_FAIL, LoadRelu(Ort::Env(ORT_LOGGING_LEVEL_FATAL), options));

  Ort::ThreadingOptions threading;
  threading.SetGlobalIntraOpNumThreads(2)
      .SetGlobalInterOpNumThreads(1)
      .SetGlobalSpinControl(0);
  threading.SetGlobalCustomCreateThreadFn(nullptr)
      .SetGlobalCustomJoinThreadFn(nullptr)
      .SetGlobalCustomThreadCreationOptions(nullptr);
  EXPECT_ORT(ORT_INVALID_ARGUMENT, SetGlobalSpinControl(threading, 2));
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             SetGlobalIntraOpThreadAffinity(threading, ""));
  LoadRelu(Ort::Env(threading, ORT_LOGGING_LEVEL_FATAL), options);

  std::vector<std::string> ids;
  LoadRelu(Ort::Env(threading, Collect, &ids, ORT_LOGGING_LEVEL_INFO, "env"),
           options);
  EXPECT_FALSE(ids.empty());

  const OrtEnvCreationOptions creation = {
      .version = ORT_API_VERSION,
      .logging_severity_level = ORT_LOGGING_LEVEL_FATAL,
      .log_id = "env",
      .threading_options = threading};
  LoadRelu(Ort::Env(&creation), options);
  threading.SetGlobalDenormalAsZero();
}

using MemoryTest = ApiTest;

TEST_F(MemoryTest, DescribesMemory) {
  EXPECT_EQ(cpu_.GetAllocatorName(), "Cpu");
  EXPECT_EQ(cpu_.GetAllocatorType(), OrtArenaAllocator);
  EXPECT_EQ(cpu_.GetMemoryType(), OrtMemTypeDefault);
  EXPECT_EQ(cpu_.GetDeviceType(), OrtMemoryInfoDeviceType_CPU);
  EXPECT_EQ(cpu_.GetDeviceMemoryType(), OrtDeviceMemoryType_DEFAULT);
  EXPECT_TRUE(cpu_ ==
              Ort::MemoryInfo("Cpu", OrtArenaAllocator, 0, OrtMemTypeDefault));

  const Ort::MemoryInfo cuda("Cuda", OrtDeviceAllocator, 1, OrtMemTypeDefault);
  EXPECT_EQ(cuda.GetDeviceType(), OrtMemoryInfoDeviceType_GPU);
  EXPECT_EQ(cuda.GetDeviceId(), 1);
  EXPECT_EQ(cuda.GetVendorId(), 0x10DE);
  EXPECT_FALSE(cuda == cpu_);
  EXPECT_THROWS(
      ORT_INVALID_ARGUMENT,
      Ort::MemoryInfo("Abacus", OrtDeviceAllocator, 0, OrtMemTypeDefault));

  const Ort::MemoryInfo pinned("Pinned", OrtMemoryInfoDeviceType_NPU, 7, 3,
                               OrtDeviceMemoryType_HOST_ACCESSIBLE, 0,
                               OrtDeviceAllocator);
  EXPECT_EQ(pinned.GetAllocatorName(), "Pinned");
  EXPECT_EQ(pinned.GetMemoryType(), OrtMemTypeCPU);
  EXPECT_EQ(pinned.GetVendorId(), 7);
}

TEST_F(MemoryTest, DefaultAllocatorAligns) {
  void* memory = allocator_.Alloc(100);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % 64, 0);
  std::memset(memory, 1, 100);
  allocator_.Free(memory);
  EXPECT_EQ(allocator_.GetInfo().GetAllocatorName(), "Cpu");
  EXPECT_EQ(allocator_.GetInfo().GetAllocatorType(), OrtDeviceAllocator);
  EXPECT_THAT(allocator_.GetStats().GetKeyValuePairs(), IsEmpty());
}

TEST_F(MemoryTest, SessionAllocatorReportsTheSessionsMemory) {
  Ort::Session session = Load("relu");
  Ort::Allocator allocator(session, cpu_);
  allocator.Free(allocator.Alloc(8));
  const std::vector<Ort::Value> outputs =
      RunAll(session, {"x"}, {MakeTensor<float>({4}, {1, 2, 3, 4})});
  const Ort::KeyValuePairs stats = allocator.GetStats();
  EXPECT_GE(std::stoi(stats.GetValue("InUse")), 16);
  EXPECT_GE(std::stoi(stats.GetValue("NumAllocs")), 1);
  EXPECT_STREQ(stats.GetValue("Limit"), "-1");
  EXPECT_THROWS(
      ORT_INVALID_ARGUMENT,
      Ort::Allocator(session, Ort::MemoryInfo("Cuda", OrtDeviceAllocator, 0,
                                              OrtMemTypeDefault)));
}

TEST_F(MemoryTest, EnvironmentSharesAllocators) {
  env_.CreateAndRegisterAllocator(cpu_, Ort::ArenaCfg(0, -1, -1, -1));
  options_.AddConfigEntry("session.use_env_allocators", "1");
  LoadRelu(env_, options_);
  env_.UnregisterAllocator(cpu_);
  EXPECT_ORT(ORT_INVALID_ARGUMENT, UnregisterAllocator(env_, cpu_));

  env_.CreateAndRegisterAllocatorV2("CPUExecutionProvider", cpu_, {},
                                    Ort::ArenaCfg({{"max_mem", 1 << 20}}));
  env_.UnregisterAllocator(cpu_);
  EXPECT_THROWS(ORT_INVALID_ARGUMENT, Ort::ArenaCfg({{"colour", 1}}));

  CountingAllocator own;
  env_.RegisterAllocator(&own);
  EXPECT_EQ(static_cast<OrtAllocator*>(env_.GetSharedAllocator(own.info)),
            &own);
  env_.UnregisterAllocator(own.info);
}

using DeviceTest = ApiTest;

TEST_F(DeviceTest, ListsTheCpu) {
  EXPECT_THAT(Ort::GetAvailableProviders(), Contains("CPUExecutionProvider"));
  const std::vector<Ort::ConstEpDevice> devices = env_.GetEpDevices();
  ASSERT_EQ(devices.size(), 1);
  const Ort::ConstEpDevice& cpu = devices[0];
  EXPECT_STREQ(cpu.EpName(), "CPUExecutionProvider");
  EXPECT_STREQ(cpu.EpVendor(), IsOrtolan() ? "Ortolan" : "Microsoft");
  EXPECT_THAT(cpu.EpMetadata().GetKeyValuePairs(), Contains(Key("version")));
  EXPECT_THAT(cpu.EpOptions().GetKeyValuePairs(), IsEmpty());
  EXPECT_EQ(Api().EpDevice_MemoryInfo(cpu, OrtDeviceMemoryType_DEFAULT),
            nullptr);
  EXPECT_EQ(Ort::GetModelCompatibilityForEpDevices(devices, "anything"),
            OrtCompiledModelCompatibility_EP_NOT_APPLICABLE);

  const Ort::ConstHardwareDevice hardware = cpu.Device();
  EXPECT_EQ(hardware.Type(), OrtHardwareDeviceType_CPU);
  EXPECT_STREQ(hardware.Vendor(), __builtin_cpu_is("amd") ? "AMD" : "Intel");
  EXPECT_EQ(hardware.VendorId(), __builtin_cpu_is("amd") ? 0x1022 : 0x8086);
  EXPECT_EQ(hardware.DeviceId(), 0);
  EXPECT_THAT(hardware.Metadata().GetKeyValuePairs(), IsEmpty());

  size_t count = 0;
  EXPECT_ORT(ORT_OK, GetNumHardwareDevices(env_, &count));
  std::vector<const OrtHardwareDevice*> all(count);
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             GetHardwareDevices(env_, all.data(), count - 1));
  EXPECT_ORT(ORT_OK, GetHardwareDevices(env_, all.data(), count));
  EXPECT_THAT(all, Contains(static_cast<const OrtHardwareDevice*>(hardware)));
}

TEST_F(DeviceTest, FindsTheCpuCompatible) {
  const OrtHardwareDevice* hardware = env_.GetEpDevices()[0].Device();
  OrtDeviceEpIncompatibilityDetails* details = nullptr;
  EXPECT_ORT(ORT_INVALID_ARGUMENT, GetHardwareDeviceEpIncompatibilityDetails(
                                       env_, "Abacus", hardware, &details));
  EXPECT_ORT(ORT_OK, GetHardwareDeviceEpIncompatibilityDetails(
                         env_, "CPUExecutionProvider", hardware, &details));
  uint32_t reasons = 1;
  int32_t code = 1;
  const char* notes = "";
  EXPECT_ORT(ORT_OK, DeviceEpIncompatibilityDetails_GetReasonsBitmask(
                         details, &reasons));
  EXPECT_ORT(ORT_OK,
             DeviceEpIncompatibilityDetails_GetErrorCode(details, &code));
  EXPECT_ORT(ORT_OK, DeviceEpIncompatibilityDetails_GetNotes(details, &notes));
  EXPECT_EQ(reasons, 0);
  EXPECT_EQ(code, 0);
  EXPECT_EQ(notes, nullptr);
  Api().ReleaseDeviceEpIncompatibilityDetails(details);
}

TEST_F(DeviceTest, TheCpuHasNoMemoryOfItsOwn) {
  const Ort::ConstEpDevice cpu = env_.GetEpDevices()[0];
  OrtAllocator* allocator = nullptr;
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             CreateSharedAllocator(env_, cpu, OrtDeviceMemoryType_DEFAULT,
                                   OrtDeviceAllocator, nullptr, &allocator));
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             ReleaseSharedAllocator(env_, cpu, OrtDeviceMemoryType_DEFAULT));
  EXPECT_ORT(ORT_OK,
             GetSharedAllocator(env_,
                                Ort::MemoryInfo("Cuda", OrtDeviceAllocator, 0,
                                                OrtMemTypeDefault),
                                &allocator));
  EXPECT_EQ(allocator, nullptr);
}

TEST_F(DeviceTest, SessionsRunOnTheChosenDevice) {
  const std::vector<Ort::ConstEpDevice> devices = env_.GetEpDevices();
  EXPECT_THROWS(ORT_INVALID_ARGUMENT,
                options_.AppendExecutionProvider("Abacus"));
  options_.AppendExecutionProvider_V2(env_, devices, Ort::KeyValuePairs());
  Ort::Session session = Load("relu");
  EXPECT_STREQ(session.GetEpDeviceForInputs().at(0).EpName(),
               "CPUExecutionProvider");
  EXPECT_STREQ(session.GetEpDeviceForOutputs().at(0).EpName(),
               "CPUExecutionProvider");
  EXPECT_EQ(session.GetMemoryInfoForInputs().at(0).GetAllocatorName(), "Cpu");
  EXPECT_EQ(session.GetMemoryInfoForOutputs().at(0).GetAllocatorName(), "Cpu");

  const char* key = "ep.dynamic.workload_type";
  const char* value = "Efficient";
  EXPECT_ORT(ORT_OK, SetEpDynamicOptions(session, &key, &value, 1));
  EXPECT_ORT(ORT_INVALID_ARGUMENT,
             SetEpDynamicOptions(session, &key, &value, 0));
  if (ApiVersion() >= 27)
    EXPECT_ORT(ORT_OK, SessionReleaseCapturedGraph(session, 1));
}

TEST_F(DeviceTest, PoliciesEndAtTheCpu) {
  options_.SetEpSelectionPolicy(OrtExecutionProviderDevicePolicy_PREFER_GPU);
  LoadRelu(env_, options_);

  size_t offered = 0;
  options_.SetEpSelectionPolicy(
      [](const OrtEpDevice** devices, size_t count, const OrtKeyValuePairs*,
         const OrtKeyValuePairs*, const OrtEpDevice** selected, size_t,
         size_t* selected_count, void* state) -> OrtStatus* {
        *static_cast<size_t*>(state) = count;
        selected[0] = devices[0];
        *selected_count = 1;
        return nullptr;
      },
      &offered);
  LoadRelu(env_, options_);
  EXPECT_EQ(offered, 1);
}

}  // namespace
}  // namespace ortolan::capi
