#include "backends/reference/samples.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

DataType ComponentType(DataType type) {
  if (type == DataType::kComplex64) return DataType::kFloat;
  return type == DataType::kComplex128 ? DataType::kDouble : type;
}

}  // namespace

int64_t Components(DataType type) {
  return ComponentType(type) == type ? 1 : 2;
}

std::vector<double> ReadSamples(const Tensor& tensor) {
  std::vector<double> samples(tensor.size() * Components(tensor.type()));
  ConvertElements(ComponentType(tensor.type()), tensor.data(),
                  DataType::kDouble, samples.data(), std::ssize(samples));
  return samples;
}

void WriteSamples(std::vector<double> samples, const Tensor& tensor) {
  const DataType type = ComponentType(tensor.type());
  if (IsInteger(type)) {
    const double limit =
        std::ldexp(1, ElementBits(type) - IsSignedInteger(type));
    const double largest = std::floor(std::nextafter(limit, 0));
    for (double& value : samples)
      value = std::clamp(std::nearbyint(value),
                         IsSignedInteger(type) ? -limit : 0, largest);
  }
  ConvertElements(DataType::kDouble, samples.data(), type,
                  tensor.mutable_data(), std::ssize(samples));
}

absl::StatusOr<Tensor> SampleOf(DataType type, double value) {
  ABSL_ASSIGN_OR_RETURN(Tensor scalar, Tensor::Allocate(type, {}));
  if (type == DataType::kString) return scalar;
  std::vector<double> samples(Components(type));
  samples[0] = value;
  WriteSamples(samples, scalar);
  return scalar;
}

}  // namespace ortolan::reference
