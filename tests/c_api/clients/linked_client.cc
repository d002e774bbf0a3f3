// A C++ program that is linked against a release of ONNX Runtime. With
// -DOWN_PROTOBUF it also uses a protobuf, an Abseil and an onnx of its own.

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "onnxruntime_cxx_api.h"

#ifdef OWN_PROTOBUF
#include "onnx/checker.h"
#endif

namespace {

// Released as the program exits, after the library's own statics would be.
Ort::Session session{nullptr};
std::vector<Ort::Value> outputs;

}  // namespace

int main(int argc, char** argv) {
#ifdef OWN_PROTOBUF
  onnx::checker::check_model(std::string(argv[1]));
#endif
  std::vector<int64_t> ids;
  for (int i = 2; i < argc; ++i) ids.push_back(std::stoll(argv[i]));
  std::vector<int64_t> ones(ids.size(), 1);
  std::vector<int64_t> zeros(ids.size(), 0);

  const Ort::Env env;
  try {
    Ort::Session(env, "damaged", 7, Ort::SessionOptions());
    return 1;
  } catch (const Ort::Exception&) {
    session = Ort::Session(env, argv[1], Ort::SessionOptions());
  }

  const auto cpu =
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const int64_t shape[] = {1, argc - 2};
  std::vector<Ort::Value> inputs;
  for (std::vector<int64_t>* row : {&ids, &ones, &zeros}) {
    inputs.push_back(
        Ort::Value::CreateTensor(cpu, row->data(), row->size(), shape, 2));
  }
  const char* names[] = {"input_ids", "attention_mask", "token_type_ids",
                         "last_hidden_state"};
  outputs = session.Run({}, names, inputs.data(), 3, &names[3], 1);

  const float* result = outputs[0].GetTensorData<float>();
  for (size_t i = 0;
       i < outputs[0].GetTensorTypeAndShapeInfo().GetElementCount(); ++i) {
    std::cout << (i == 0 ? "[" : ",") << result[i];
  }
  std::cout << "]\n" << std::ifstream("/proc/self/maps").rdbuf();
}
