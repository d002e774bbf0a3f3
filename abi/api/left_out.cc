// The slots that Ortolan does not implement.

#include <type_traits>

#include "abi/api/topics.h"
#include "abi/objects/slot.h"
#include "absl/strings/str_format.h"

#define LEAVE_OUT(name) LeaveOut<#name, kTopic>(api.name)

namespace ortolan::capi {
namespace {

using slot_internal::Name;

OrtStatus* NotImplemented(const char* slot, const char* topic) noexcept {
  char message[256];
  absl::SNPrintF(message, sizeof message,
                 "%s is not implemented: Ortolan leaves out %s", slot, topic);
  return NewOrtStatus(ORT_NOT_IMPLEMENTED, message);
}

// A slot that has no status to fail with returns zero or null.
template <Name kName, Name kTopic, typename Result, typename... Arguments,
          bool kNoexcept>
void LeaveOut(Result (*&slot)(Arguments...) noexcept(kNoexcept)) {
  slot = [](Arguments...) noexcept -> Result {
    if constexpr (std::is_same_v<Result, OrtStatus*>)
      return NotImplemented(kName.text, kTopic.text);
    return Result();
  };
}

void LeaveOutOtherDevices(ApiTable& api) {
  constexpr Name kTopic = "other devices and streams";
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_CUDA);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_ROCM);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_OpenVINO);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_TensorRT);
  LEAVE_OUT(SetCurrentGpuDeviceId);
  LEAVE_OUT(GetCurrentGpuDeviceId);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_TensorRT_V2);
  LEAVE_OUT(CreateTensorRTProviderOptions);
  LEAVE_OUT(UpdateTensorRTProviderOptions);
  LEAVE_OUT(GetTensorRTProviderOptionsAsString);
  LEAVE_OUT(ReleaseTensorRTProviderOptions);
  LEAVE_OUT(GetExecutionProviderApi);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_CUDA_V2);
  LEAVE_OUT(CreateCUDAProviderOptions);
  LEAVE_OUT(UpdateCUDAProviderOptions);
  LEAVE_OUT(GetCUDAProviderOptionsAsString);
  LEAVE_OUT(ReleaseCUDAProviderOptions);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_MIGraphX);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_CANN);
  LEAVE_OUT(CreateCANNProviderOptions);
  LEAVE_OUT(UpdateCANNProviderOptions);
  LEAVE_OUT(GetCANNProviderOptionsAsString);
  LEAVE_OUT(ReleaseCANNProviderOptions);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_Dnnl);
  LEAVE_OUT(CreateDnnlProviderOptions);
  LEAVE_OUT(UpdateDnnlProviderOptions);
  LEAVE_OUT(GetDnnlProviderOptionsAsString);
  LEAVE_OUT(ReleaseDnnlProviderOptions);
  LEAVE_OUT(CreateROCMProviderOptions);
  LEAVE_OUT(UpdateROCMProviderOptions);
  LEAVE_OUT(GetROCMProviderOptionsAsString);
  LEAVE_OUT(ReleaseROCMProviderOptions);
  LEAVE_OUT(UpdateTensorRTProviderOptionsWithValue);
  LEAVE_OUT(GetTensorRTProviderOptionsByName);
  LEAVE_OUT(UpdateCUDAProviderOptionsWithValue);
  LEAVE_OUT(GetCUDAProviderOptionsByName);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_OpenVINO_V2);
  LEAVE_OUT(SessionOptionsAppendExecutionProvider_VitisAI);
  LEAVE_OUT(CreateSyncStreamForEpDevice);
  LEAVE_OUT(SyncStream_GetHandle);
  LEAVE_OUT(ReleaseSyncStream);
  LEAVE_OUT(GetInteropApi);
  LEAVE_OUT(RunOptionsSetSyncStream);
}

void LeaveOutTraining(ApiTable& api) {
  constexpr Name kTopic = "training";
  LEAVE_OUT(GetTrainingApi);
}

void LeaveOutLoraAdapters(ApiTable& api) {
  constexpr Name kTopic = "LoRA adapters";
  LEAVE_OUT(CreateLoraAdapter);
  LEAVE_OUT(CreateLoraAdapterFromArray);
  LEAVE_OUT(ReleaseLoraAdapter);
  LEAVE_OUT(RunOptionsAddActiveLoraAdapter);
}

void LeaveOutModelEditing(ApiTable& api) {
  constexpr Name kTopic = "the model editor and compile APIs";
  LEAVE_OUT(ReleaseValueInfo);
  LEAVE_OUT(ReleaseNode);
  LEAVE_OUT(ReleaseGraph);
  LEAVE_OUT(ReleaseModel);
  LEAVE_OUT(GetModelEditorApi);
  LEAVE_OUT(GetCompileApi);
  LEAVE_OUT(ReleaseExternalInitializerInfo);
  LEAVE_OUT(ExternalInitializerInfo_GetFilePath);
  LEAVE_OUT(ExternalInitializerInfo_GetFileOffset);
  LEAVE_OUT(ExternalInitializerInfo_GetByteSize);
  LEAVE_OUT(CreateExternalInitializerInfo);
  LEAVE_OUT(GetCompatibilityInfoFromModel);
  LEAVE_OUT(GetCompatibilityInfoFromModelBytes);
  LEAVE_OUT(GetModelPackageApi);
}

void LeaveOutProviderPlugins(ApiTable& api) {
  constexpr Name kTopic = "execution-provider plugins";
  LEAVE_OUT(GetValueInfoName);
  LEAVE_OUT(GetValueInfoTypeInfo);
  LEAVE_OUT(RegisterExecutionProviderLibrary);
  LEAVE_OUT(UnregisterExecutionProviderLibrary);
  LEAVE_OUT(GetEpApi);
  LEAVE_OUT(ValueInfo_GetValueProducer);
  LEAVE_OUT(ValueInfo_GetValueNumConsumers);
  LEAVE_OUT(ValueInfo_GetValueConsumers);
  LEAVE_OUT(ValueInfo_GetInitializerValue);
  LEAVE_OUT(ValueInfo_GetExternalInitializerInfo);
  LEAVE_OUT(ValueInfo_IsRequiredGraphInput);
  LEAVE_OUT(ValueInfo_IsOptionalGraphInput);
  LEAVE_OUT(ValueInfo_IsGraphOutput);
  LEAVE_OUT(ValueInfo_IsConstantInitializer);
  LEAVE_OUT(ValueInfo_IsFromOuterScope);
  LEAVE_OUT(Graph_GetName);
  LEAVE_OUT(Graph_GetModelPath);
  LEAVE_OUT(Graph_GetOnnxIRVersion);
  LEAVE_OUT(Graph_GetNumOperatorSets);
  LEAVE_OUT(Graph_GetOperatorSets);
  LEAVE_OUT(Graph_GetNumInputs);
  LEAVE_OUT(Graph_GetInputs);
  LEAVE_OUT(Graph_GetNumOutputs);
  LEAVE_OUT(Graph_GetOutputs);
  LEAVE_OUT(Graph_GetNumInitializers);
  LEAVE_OUT(Graph_GetInitializers);
  LEAVE_OUT(Graph_GetNumNodes);
  LEAVE_OUT(Graph_GetNodes);
  LEAVE_OUT(Graph_GetParentNode);
  LEAVE_OUT(Graph_GetGraphView);
  LEAVE_OUT(Node_GetId);
  LEAVE_OUT(Node_GetName);
  LEAVE_OUT(Node_GetOperatorType);
  LEAVE_OUT(Node_GetDomain);
  LEAVE_OUT(Node_GetSinceVersion);
  LEAVE_OUT(Node_GetNumInputs);
  LEAVE_OUT(Node_GetInputs);
  LEAVE_OUT(Node_GetNumOutputs);
  LEAVE_OUT(Node_GetOutputs);
  LEAVE_OUT(Node_GetNumImplicitInputs);
  LEAVE_OUT(Node_GetImplicitInputs);
  LEAVE_OUT(Node_GetNumAttributes);
  LEAVE_OUT(Node_GetAttributes);
  LEAVE_OUT(Node_GetAttributeByName);
  LEAVE_OUT(Node_GetNumSubgraphs);
  LEAVE_OUT(Node_GetSubgraphs);
  LEAVE_OUT(Node_GetGraph);
  LEAVE_OUT(Node_GetEpName);
  LEAVE_OUT(Graph_GetModelMetadata);
}

void LeaveOutSparseAndOpaqueValues(ApiTable& api) {
  constexpr Name kTopic = "sparse and opaque values";
  LEAVE_OUT(CreateOpaqueValue);
  LEAVE_OUT(GetOpaqueValue);
  LEAVE_OUT(CreateSparseTensorAsOrtValue);
  LEAVE_OUT(FillSparseTensorCoo);
  LEAVE_OUT(FillSparseTensorCsr);
  LEAVE_OUT(FillSparseTensorBlockSparse);
  LEAVE_OUT(CreateSparseTensorWithValuesAsOrtValue);
  LEAVE_OUT(UseCooIndices);
  LEAVE_OUT(UseCsrIndices);
  LEAVE_OUT(UseBlockSparseIndices);
  LEAVE_OUT(GetSparseTensorFormat);
  LEAVE_OUT(GetSparseTensorValuesTypeAndShape);
  LEAVE_OUT(GetSparseTensorValues);
  LEAVE_OUT(GetSparseTensorIndicesTypeShape);
  LEAVE_OUT(GetSparseTensorIndices);
}

}  // namespace

void FillLeftOutSlots(ApiTable& api) {
  LeaveOutOtherDevices(api);
  LeaveOutTraining(api);
  LeaveOutLoraAdapters(api);
  LeaveOutModelEditing(api);
  LeaveOutProviderPlugins(api);
  LeaveOutSparseAndOpaqueValues(api);
}

}  // namespace ortolan::capi
