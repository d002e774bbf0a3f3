// A program that is linked to the real ONNX Runtime.

#include <cstdio>

#include "onnxruntime_c_api.h"

int main() {
  std::puts(OrtGetApiBase()->GetApi(ORT_API_VERSION)->GetBuildInfoString());
}
