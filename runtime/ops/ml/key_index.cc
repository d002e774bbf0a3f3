#include "runtime/ops/ml/key_index.h"

#include <bit>
#include <cmath>
#include <string>
#include <utility>

#include "runtime/tensor/convert.h"

namespace ortolan {

KeyIndex::KeyIndex(Tensor keys) : keys_(std::move(keys)) {
  for (int64_t i = 0; i < keys_.size(); ++i) {
    if (holds_strings()) {
      strings_.try_emplace(keys_.data<std::string>()[i], i);
    } else {
      numbers_.try_emplace(Code(keys_, i), i);
    }
  }
}

int64_t KeyIndex::Find(const Tensor& queries, int64_t index) const {
  if (holds_strings()) {
    const auto found = strings_.find(queries.data<std::string>()[index]);
    return found == strings_.end() ? kMissing : found->second;
  }
  if (queries.type() != DataType::kInt64 && !IsFloating(keys_.type()) &&
      !(std::abs(ElementAs<double>(queries, index)) < 0x1p63)) {
    return kMissing;
  }
  const auto found = numbers_.find(Code(queries, index));
  return found == numbers_.end() ? kMissing : found->second;
}

int64_t KeyIndex::Code(const Tensor& numbers, int64_t index) const {
  if (IsFloating(keys_.type())) {
    // Adding zero merges the two zeros. All ones is itself a NaN.
    const double value = ElementAs<double>(numbers, index) + 0.0;
    return std::isnan(value) ? -1 : std::bit_cast<int64_t>(value);
  }
  return numbers.type() == DataType::kInt64
             ? numbers.data<int64_t>()[index]
             : ElementAs<int64_t>(numbers, index);
}

}  // namespace ortolan
