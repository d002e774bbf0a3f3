// Each of these fills the slots of one topic, in the file of that name.

#ifndef ORTOLAN_ABI_API_TOPICS_H_
#define ORTOLAN_ABI_API_TOPICS_H_

#include "abi/objects/api_table.h"

namespace ortolan::capi {

// ONNX Runtime's clients read the API version from the middle number.
inline constexpr char kVersionString[] = "1.31.0";

void FillAllocatorSlots(ApiTable& api);
void FillContainerSlots(ApiTable& api);
void FillDeviceSlots(ApiTable& api);
void FillEnvironmentSlots(ApiTable& api);
void FillIoBindingSlots(ApiTable& api);
void FillKeyValuePairSlots(ApiTable& api);
void FillLeftOutSlots(ApiTable& api);
void FillMemoryInfoSlots(ApiTable& api);
void FillModelInfoSlots(ApiTable& api);
void FillRunSlots(ApiTable& api);
void FillRunOptionSlots(ApiTable& api);
void FillSessionSlots(ApiTable& api);
void FillSessionOptionSlots(ApiTable& api);
void FillStatusSlots(ApiTable& api);
void FillStringSlots(ApiTable& api);
void FillTensorSlots(ApiTable& api);
void FillTypeInfoSlots(ApiTable& api);

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_API_TOPICS_H_
