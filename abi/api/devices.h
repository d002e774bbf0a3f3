// The one provider and the one device that the API reports.

#ifndef ORTOLAN_ABI_API_DEVICES_H_
#define ORTOLAN_ABI_API_DEVICES_H_

#include <cstdint>
#include <string>

#include "abi/objects/key_value_pairs.h"
#include "onnxruntime_c_api.h"

struct OrtHardwareDevice {
  std::string vendor;
  uint32_t vendor_id = 0;
  OrtKeyValuePairs metadata;
};

struct OrtEpDevice {
  OrtHardwareDevice hardware;
  OrtKeyValuePairs metadata;
  OrtKeyValuePairs options;
};

namespace ortolan::capi {

// Some clients fail on a name that ONNX Runtime does not have.
inline constexpr char kCpuProvider[] = "CPUExecutionProvider";

const OrtEpDevice& CpuDevice();

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_DEVICES_H_
