// Runs an exported graph that takes one vector of floats and returns another,
// through ONNX Runtime's C API, which Ortolan's library has too.
//
// Usage: run_export GRAPH.onnx libkernels.so NUMBER...

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

static const OrtApi* api;

static void Check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", api->GetErrorMessage(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s GRAPH.onnx libkernels.so NUMBER...\n", argv[0]);
    return 2;
  }
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (api == NULL) return 1;

  OrtEnv* environment;
  OrtSessionOptions* options;
  OrtSession* session;
  Check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "run_export", &environment));
  Check(api->CreateSessionOptions(&options));
  Check(api->RegisterCustomOpsLibrary_V2(options, argv[2]));
  Check(api->CreateSession(environment, argv[1], options, &session));

  OrtAllocator* allocator;
  OrtValue* input;
  float* numbers;
  const int64_t length = argc - 3;
  Check(api->GetAllocatorWithDefaultOptions(&allocator));
  Check(api->CreateTensorAsOrtValue(
      allocator, &length, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  Check(api->GetTensorMutableData(input, (void**)&numbers));
  for (int64_t i = 0; i < length; ++i) numbers[i] = strtof(argv[3 + i], NULL);

  // An input is named after its parameter, and a single result is "output".
  const char* input_name = "x";
  const char* output_name = "output";
  OrtValue* output = NULL;
  Check(api->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1,
                 &output_name, 1, &output));

  OrtTensorTypeAndShapeInfo* shape;
  size_t count;
  Check(api->GetTensorTypeAndShape(output, &shape));
  Check(api->GetTensorShapeElementCount(shape, &count));
  Check(api->GetTensorMutableData(output, (void**)&numbers));
  for (size_t i = 0; i < count; ++i) printf("%.9g\n", numbers[i]);

  api->ReleaseTensorTypeAndShapeInfo(shape);
  api->ReleaseValue(output);
  api->ReleaseValue(input);
  api->ReleaseSession(session);
  api->ReleaseSessionOptions(options);
  api->ReleaseEnv(environment);
  return 0;
}
