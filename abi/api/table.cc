#include "abi/api/table.h"

#include <cstdint>
#include <cstdio>

#include "abi/api/topics.h"
#include "abi/host/slots.h"
#include "abi/objects/api_table.h"

namespace ortolan::capi {
namespace {

ApiTable MakeTable() {
  ApiTable api = {};
  FillAllocatorSlots(api);
  FillContainerSlots(api);
  FillDeviceSlots(api);
  FillEnvironmentSlots(api);
  FillHostSlots(api);
  FillIoBindingSlots(api);
  FillKeyValuePairSlots(api);
  FillLeftOutSlots(api);
  FillMemoryInfoSlots(api);
  FillModelInfoSlots(api);
  FillRunSlots(api);
  FillRunOptionSlots(api);
  FillSessionSlots(api);
  FillSessionOptionSlots(api);
  FillStatusSlots(api);
  FillStringSlots(api);
  FillTensorSlots(api);
  FillTypeInfoSlots(api);
  api.GetBuildInfoString = [] {
    return "Ortolan, serving the C API of ONNX Runtime";
  };
  // Null is the answer for a function that a build does not have.
  api.GetExperimentalFunction = [](const char*) -> void (*)() {
    return nullptr;
  };
  return api;
}

// The table only grows at its end, so one serves every version.
const OrtApi* GetApi(uint32_t version) noexcept {
  if (version < 1 || version > kApiVersion) {
    std::fprintf(stderr,
                 "The requested API version [%u] is not available: Ortolan "
                 "serves versions 1 to %u.\n",
                 version, kApiVersion);
    return nullptr;
  }
  static const ApiTable table = MakeTable();
  return &table;
}

}  // namespace

const OrtApiBase& ApiBase() {
  static constexpr OrtApiBase kBase = {
      GetApi, []() noexcept { return kVersionString; }};
  return kBase;
}

}  // namespace ortolan::capi
