// Reads a drawn digit with a small trained model, or runs the model given as an
// argument on generated inputs.
//
//   tools/bazel run //examples:quickstart [-- MODEL.onnx]

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "backends/builtin_backends.h"
#include "runtime/base/status.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

constexpr std::string_view kDrawing = R"(
............
..########..
..########..
.......###..
.......##...
......###...
......##....
.....###....
.....##.....
....###.....
....##......
............
)";

// Runs the model for a moment, and prints its best time.
absl::StatusOr<std::vector<Value>> RunAndTime(
    const Session& session, const std::vector<NamedValue>& inputs) {
  std::vector<Value> outputs;
  absl::Duration best = absl::InfiniteDuration();
  const absl::Time end = absl::Now() + absl::Milliseconds(200);
  for (int runs = 0; runs < 2 || absl::Now() < end; ++runs) {
    const absl::Time start = absl::Now();
    ABSL_ASSIGN_OR_RETURN(outputs, session.Run(inputs));
    best = std::min(best, absl::Now() - start);
  }
  absl::PrintF("Ran in %.4g ms on the %s backend, with up to %d threads.\n",
               absl::ToDoubleMilliseconds(best), session.backend(),
               session.threads());
  return outputs;
}

absl::Status ReadDigit() {
  // The build trains the model and puts it beside this program.
  const std::string path = std::filesystem::canonical("/proc/self/exe")
                               .replace_filename("digits.onnx");
  ABSL_ASSIGN_OR_RETURN(Session session,
                        Session::FromFile(path, BuiltinBackends()));

  std::vector<float> pixels;
  for (char pixel : kDrawing) {
    if (pixel != '\n') pixels.push_back(pixel == '#' ? 1 : 0);
  }
  absl::PrintF("%s\n", kDrawing);
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Value> outputs,
      RunAndTime(session,
                 {{"pixels", Tensor::Of<float>({1, 12, 12}, pixels)}}));

  const absl::Span<const float> probabilities =
      outputs[0].tensor().span<float>();
  const auto best = std::ranges::max_element(probabilities);
  absl::PrintF("The digit is %d, with probability %.3f.\n",
               best - probabilities.begin(), *best);
  return absl::OkStatus();
}

// Whether ConvertElements handles the type.
bool IsNumber(DataType type) {
  return IsFloating(type) || IsInteger(type) || type == DataType::kBool;
}

// Takes a free first axis for the batch, and other free axes for the sides of
// an image or the length of a sequence.
Shape ChooseShape(const std::vector<Dimension>& dimensions) {
  Shape shape;
  const int64_t free_size = dimensions.size() == 4 ? 224 : 16;
  for (const Dimension& dimension : dimensions) {
    shape.push_back(dimension.size >= 0 ? dimension.size
                    : shape.empty()     ? 1
                                        : free_size);
  }
  return shape;
}

// Floats are random. Integers are 1, which serves as a token, a mask or a size.
absl::StatusOr<Tensor> GenerateInput(const ValueSpec& input) {
  if (!input.type.is_tensor() || !input.shape) {
    return Unsupported("cannot make up input \"", input.name,
                       "\": it is not a tensor of known rank");
  }
  ABSL_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::Allocate(input.type.element, ChooseShape(*input.shape)));
  if (tensor.type() == DataType::kString) {
    std::ranges::fill(tensor.mutable_span<std::string>(), "text");
    return tensor;
  }
  if (!IsNumber(tensor.type())) {
    return Unsupported("cannot make up input \"", input.name, "\" of type ",
                       tensor.type());
  }
  std::vector<float> values(tensor.size(), 1);
  if (IsFloating(tensor.type())) {
    std::mt19937 random;
    for (float& value : values)
      value = std::generate_canonical<float, 24>(random);
  }
  WriteFrom(values, tensor);
  return tensor;
}

void Print(std::string_view role, std::string_view name, const Value& value) {
  constexpr int64_t kShown = 6;
  const Tensor& tensor = value.tensor();
  std::vector<std::string> first;
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) {
    if (tensor.type() == DataType::kString) {
      first.push_back(tensor.data<std::string>()[i]);
    } else if (IsNumber(tensor.type())) {
      first.push_back(absl::StrFormat("%.4g", ElementAs<double>(tensor, i)));
    }
  }
  if (tensor.size() > kShown) first.emplace_back("...");
  absl::PrintF("%s %s: %v %s %s\n", role, name, value.type(),
               value.is_tensor() ? ShapeString(tensor.shape()) : "",
               absl::StrJoin(first, " "));
}

absl::Status RunModel(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(Session session,
                        Session::FromFile(path, BuiltinBackends()));
  std::vector<NamedValue> inputs;
  for (const ValueSpec& input : session.inputs()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, GenerateInput(input));
    Print("Input", input.name, tensor);
    inputs.push_back({input.name, tensor});
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<Value> outputs,
                        RunAndTime(session, inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    Print("Output", session.outputs()[i].name, outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace ortolan

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    absl::FPrintF(stderr, "usage: quickstart [MODEL.onnx]\n");
    return 2;
  }
  const absl::Status status =
      argc == 2 ? ortolan::RunModel(argv[1]) : ortolan::ReadDigit();
  if (!status.ok()) absl::FPrintF(stderr, "error: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
