// The slots of the C API that serve custom operators.

#ifndef ORTOLAN_ABI_HOST_SLOTS_H_
#define ORTOLAN_ABI_HOST_SLOTS_H_

#include "abi/objects/api_table.h"

namespace ortolan {

void FillAttributeSlots(capi::ApiTable& api);
void FillDomainSlots(capi::ApiTable& api);
void FillInvokeOpSlots(capi::ApiTable& api);
void FillKernelContextSlots(capi::ApiTable& api);
void FillKernelInfoSlots(capi::ApiTable& api);
void FillLibrarySlots(capi::ApiTable& api);
void FillShapeInferenceSlots(capi::ApiTable& api);

inline void FillHostSlots(capi::ApiTable& api) {
  FillAttributeSlots(api);
  FillDomainSlots(api);
  FillInvokeOpSlots(api);
  FillKernelContextSlots(api);
  FillKernelInfoSlots(api);
  FillLibrarySlots(api);
  FillShapeInferenceSlots(api);
}

}  // namespace ortolan

#endif  // ORTOLAN_ABI_HOST_SLOTS_H_
