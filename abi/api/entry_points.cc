// All that libonnxruntime.so.1 exports.

#include "abi/api/table.h"
#include "onnxruntime_c_api.h"

namespace {

const OrtApi& Api() {
  return *ortolan::capi::ApiBase().GetApi(ORT_API_VERSION);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const OrtApiBase* OrtGetApiBase() noexcept { return &ortolan::capi::ApiBase(); }

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(
    OrtSessionOptions* options, int /*use_arena*/) {
  return Api().SessionOptionsAppendExecutionProvider(options, "CPU", nullptr,
                                                     nullptr, 0);
}

// Official releases for the CPU have these two as well.
OrtStatus* OrtSessionOptionsAppendExecutionProvider_CUDA(
    OrtSessionOptions* options, int /*device*/) {
  return Api().SessionOptionsAppendExecutionProvider_CUDA(options, nullptr);
}

OrtStatus* OrtSessionOptionsAppendExecutionProvider_Tensorrt(
    OrtSessionOptions* options, int /*device*/) {
  return Api().SessionOptionsAppendExecutionProvider_TensorRT(options, nullptr);
}

}  // extern "C"
#pragma GCC visibility pop
