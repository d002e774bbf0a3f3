// Kernels that draw random numbers.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "backends/common/elements.h"
#include "backends/common/families.h"
#include "runtime/base/fork_guard.h"
#include "runtime/ops/generator.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

// ONNX Runtime's, so that a seeded RandomUniform or RandomNormal agrees with
// it.
using Engine = std::minstd_rand0;

// Each node has one engine, which its runs take in turn.
template <typename OpType,
          absl::Status (*kDraw)(const OpType&, RunContext&, Engine&)>
absl::StatusOr<Kernel> CreateRandom(const OpType& op,
                                    const KernelRequest& /*request*/) {
  struct Source {
    absl::Mutex mutex;
    Engine engine;
  };
  auto source = std::make_shared<Source>();
  source->engine.seed(op.seed ? *op.seed : NextDefaultSeed());
  return SimpleKernel([&op, source](RunContext& context) {
    const ForkGuard fork_guard;
    absl::MutexLock lock(source->mutex);
    return kDraw(op, context, source->engine);
  });
}

// In [0, 1). The standard distributions vary between library versions, and a
// seed's series should not.
template <typename T>
T Uniform(Engine& engine) {
  constexpr auto kSpan = static_cast<T>(Engine::max() - Engine::min() + 1);
  T unit = static_cast<T>(engine() - Engine::min()) / kSpan;
  if (sizeof(T) > sizeof(float))
    unit = (unit + static_cast<T>(engine() - Engine::min())) / kSpan;
  return std::min(unit, 1 - std::numeric_limits<T>::epsilon() / 2);
}

// Marsaglia's polar method, which gives two at a time.
template <typename T>
void FillNormal(absl::Span<T> values, Engine& engine) {
  for (size_t i = 0; i < values.size();) {
    const T x = 2 * Uniform<T>(engine) - 1;
    const T y = 2 * Uniform<T>(engine) - 1;
    const T square = x * x + y * y;
    if (square > 1 || square == 0) continue;
    const T factor = std::sqrt(-2 * std::log(square) / square);
    values[i++] = y * factor;
    if (i < values.size()) values[i++] = x * factor;
  }
}

template <typename T>
void Fill(const RandomFillOp& op, absl::Span<T> values, Engine& engine) {
  if (op.normal) {
    FillNormal(values, engine);
  } else {
    for (T& value : values) value = Uniform<T>(engine);
  }
  const auto scale = static_cast<T>(op.scale);
  const auto shift = static_cast<T>(op.shift);
  for (T& value : values) value = value * scale + shift;
}

absl::Status DrawFill(const RandomFillOp& op, RunContext& context,
                      Engine& engine) {
  const Tensor& result = context.output(0);
  if (result.type() == DataType::kFloat) {
    Fill(op, result.mutable_span<float>(), engine);
    return absl::OkStatus();
  }
  std::vector<double> values(result.size());
  Fill(op, absl::MakeSpan(values), engine);
  WriteFrom(values, result);
  return absl::OkStatus();
}

absl::Status DrawMultinomial(const MultinomialOp& op, RunContext& context,
                             Engine& engine) {
  std::vector<double> logits = ReadAs<double>(context.input(0));
  const int64_t classes = context.input(0).dim(1);
  std::vector<int64_t> samples;
  for (auto row = logits.begin(); row != logits.end(); row += classes) {
    const double largest = *std::max_element(row, row + classes);
    double total = 0;
    for (int64_t i = 0; i < classes; ++i)
      row[i] = total += std::exp(row[i] - largest);
    if (std::isnan(total))
      return Invalid("a row has NaN or +inf, or no class that is possible");
    for (int64_t i = 0; i < op.samples; ++i) {
      samples.push_back(std::upper_bound(row, row + classes - 1,
                                         Uniform<double>(engine) * total) -
                        row);
    }
  }
  WriteFrom(samples, context.output(0));
  return absl::OkStatus();
}

absl::Status DrawDropout(const DropoutOp& /*op*/, RunContext& context,
                         Engine& engine) {
  double ratio =
      context.has_input(1) ? ElementAs<double>(context.input(1)) : 0.5;
  if (!ElementAs<bool>(context.input(2))) ratio = 0;
  if (!(ratio >= 0 && ratio < 1))
    return Invalid("ratio must be in [0, 1), but is ", ratio);
  std::vector<double> values = ReadAs<double>(context.input(0));
  std::vector<uint8_t> mask(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    mask[i] = Uniform<float>(engine) >= ratio;
    values[i] *= mask[i] / (1 - ratio);
  }
  WriteFrom(values, context.output(0));
  if (context.has_output(1)) WriteFrom(mask, context.output(1));
  return absl::OkStatus();
}

}  // namespace

void AddRandomKernels(KernelTable& table) {
  table.Add(CreateRandom<DropoutOp, DrawDropout>);
  table.Add(CreateRandom<MultinomialOp, DrawMultinomial>);
  table.Add(CreateRandom<RandomFillOp, DrawFill>);
}

}  // namespace ortolan::common
