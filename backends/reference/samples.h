// Elements of any numeric type as doubles that can be interpolated.

#ifndef ORTOLAN_BACKENDS_REFERENCE_SAMPLES_H_
#define ORTOLAN_BACKENDS_REFERENCE_SAMPLES_H_

#include <cstdint>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace ortolan::reference {

// The doubles per element: two for a complex number, and otherwise one.
int64_t Components(DataType type);

std::vector<double> ReadSamples(const Tensor& tensor);
// Integers round to nearest and saturate.
void WriteSamples(std::vector<double> samples, const Tensor& tensor);

// A scalar of any type. A string is empty.
absl::StatusOr<Tensor> SampleOf(DataType type, double value);

}  // namespace ortolan::reference

#endif  // ORTOLAN_BACKENDS_REFERENCE_SAMPLES_H_
