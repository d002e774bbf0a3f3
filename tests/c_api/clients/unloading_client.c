// Unloads the library in mid-use, again and again, and uses it once more at
// exit.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

static const OrtApi* api;
static OrtEnv* env;
static OrtSession* session;

static void Check(OrtStatus* status) {
  if (status == NULL) return;
  fputs(api->GetErrorMessage(status), stderr);
  abort();
}

static void RunModel(void) {
  const char* names[] = {"input_ids", "attention_mask", "token_type_ids",
                         "last_hidden_state"};
  const int64_t shape[] = {1, 64};
  int64_t ones[64];
  for (int i = 0; i < 64; ++i) ones[i] = 1;
  OrtMemoryInfo* cpu = NULL;
  OrtValue* input = NULL;
  OrtValue* output = NULL;
  Check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu));
  Check(api->CreateTensorWithDataAsOrtValue(cpu, ones, sizeof ones, shape, 2,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
                                            &input));
  const OrtValue* inputs[] = {input, input, input};
  Check(api->Run(session, NULL, names, inputs, 3, &names[3], 1, &output));
  api->ReleaseValue(output);
  api->ReleaseValue(input);
  api->ReleaseMemoryInfo(cpu);
}

static void ReleaseAll(void) {
  RunModel();
  api->ReleaseEnv(env);
  api->ReleaseSession(session);
  puts("released");
}

int main(int argc, char** argv) {
  atexit(ReleaseAll);
  for (int round = 0; round < 3; ++round) {
    if (session != NULL) ReleaseAll();
    void* library = dlopen(argv[1], RTLD_NOW);
    const OrtApiBase* (*get_base)(void) = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    Check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &env));
    Check(api->CreateSession(env, argv[2], NULL, &session));
    RunModel();
    dlclose(library);
  }
  return 0;
}
