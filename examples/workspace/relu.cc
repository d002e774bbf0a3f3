#include <iostream>
#include <vector>

#include "absl/strings/str_join.h"
#include "backends/builtin_backends.h"
#include "runtime/import/load_model.h"
#include "runtime/session/session.h"

int main() {
  const ortolan::ModelSpec model = ortolan::LoadModelText(R"(
      <ir_version: 10, opset_import: ["": 21]>
      relu (float[n] x) => (float[n] y) { y = Relu(x) })")
                                       .value();
  const ortolan::Session session =
      ortolan::Session::FromSpec(model, ortolan::BuiltinBackends()).value();
  const std::vector<ortolan::Value> outputs =
      session.Run({{"x", ortolan::Tensor::Vector<float>({-1, 0, 3})}}).value();
  std::cout << absl::StrJoin(outputs[0].tensor().span<float>(), " ") << "\n";
}
