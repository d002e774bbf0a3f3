#ifndef ORTOLAN_ABI_OBJECTS_API_TABLE_H_
#define ORTOLAN_ABI_OBJECTS_API_TABLE_H_

#include <cstddef>
#include <cstdint>

#include "onnxruntime_c_api.h"

namespace ortolan::capi {

inline constexpr uint32_t kApiVersion = 31;

static_assert(ORT_API_VERSION == 24,
              "ApiTable declares what follows this header's table");

// ONNX Runtime's table of functions, with those added after its API 24.
struct ApiTable : OrtApi {
  // API 25.
  OrtStatus* (*RunOptionsEnableProfiling)(OrtRunOptions* options,
                                          const char* prefix);
  OrtStatus* (*RunOptionsDisableProfiling)(OrtRunOptions* options);
  OrtStatus* (*KernelInfoGetAttributeArray_string)(const OrtKernelInfo* info,
                                                   const char* name,
                                                   OrtAllocator* allocator,
                                                   char*** out, size_t* size);
  OrtStatus* (*SetPerSessionThreadPoolCallbacks)(OrtEnv* env,
                                                 const void* config);
  // API 27.
  OrtStatus* (*GetMemPatternEnabled)(const OrtSessionOptions* options,
                                     int* out);
  OrtStatus* (*GetSessionExecutionMode)(const OrtSessionOptions* options,
                                        ExecutionMode* out);
  OrtStatus* (*SessionReleaseCapturedGraph)(OrtSession* session,
                                            int graph_annotation_id);
  // API 28.
  void (*(*GetExperimentalFunction)(const char* name))();
  OrtStatus* (*KernelContext_GetSyncStream)(const OrtKernelContext* context,
                                            OrtSyncStream** out);
  // API 29.
  OrtStatus* (*SessionOptionsSetWeightlessSourceModelBuffer)(
      OrtSessionOptions* options, const void* data, size_t size);
  // API 30.
  OrtStatus* (*KernelContext_GetPreallocatedOutput)(
      const OrtKernelContext* context, size_t index, OrtValue** out);
  // API 31.
  OrtStatus* (*SessionOptionsSetEpContextDataReadFunc)(
      OrtSessionOptions* options, void (*read)(), void* state);
  const void* (*GetModelPackageApi)();
};

inline constexpr size_t kSlotCount = 428;
static_assert(sizeof(ApiTable) == kSlotCount * sizeof(void*));

}  // namespace ortolan::capi

#endif  // ORTOLAN_ABI_OBJECTS_API_TABLE_H_
