#include "backends/common/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <string_view>

#include "runtime/tensor/convert.h"

namespace ortolan {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

std::vector<uint64_t> Ranks(absl::Span<const std::string> strings) {
  std::vector<std::string_view> sorted(strings.begin(), strings.end());
  std::sort(sorted.begin(), sorted.end());
  std::vector<uint64_t> ranks;
  for (const std::string& text : strings)
    ranks.push_back(std::lower_bound(sorted.begin(), sorted.end(), text) -
                    sorted.begin());
  return ranks;
}

}  // namespace

void FillBytes(std::byte* to, int64_t count, const std::byte* value,
               size_t element_size) {
  if (count <= 0) return;
  if (value == nullptr) {
    std::memset(to, 0, count * element_size);
    return;
  }
  WithElementSize(element_size, [&](auto size) {
    std::byte element[size()];
    std::memcpy(element, value, size);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * size, element, size);
  });
}

void FillElements(const Tensor& to, int64_t offset, int64_t count,
                  const std::byte* value) {
  if (to.type() == DataType::kString) {
    std::fill_n(
        to.mutable_data<std::string>() + offset, count,
        value ? *reinterpret_cast<const std::string*>(value) : std::string());
    return;
  }
  const size_t size = ElementSize(to.type());
  FillBytes(to.mutable_data() + offset * size, count, value, size);
}

uint64_t OrderKey(double value) {
  if (std::isnan(value)) return ~uint64_t{0};
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

std::vector<uint64_t> OrderKeys(const Tensor& tensor) {
  if (tensor.type() == DataType::kString)
    return Ranks(tensor.span<std::string>());
  const Tensor real = RealParts(tensor);
  if (IsFloating(real.type())) {
    const std::vector<double> values = ReadAs<double>(real);
    std::vector<uint64_t> keys(values.size());
    std::transform(values.begin(), values.end(), keys.begin(), OrderKey);
    return keys;
  }
  std::vector<uint64_t> keys = ReadAs<uint64_t>(real);
  if (IsSignedInteger(real.type())) {
    for (uint64_t& key : keys) key ^= kSignBit;
  }
  return keys;
}

Tensor RealParts(const Tensor& tensor) {
  if (tensor.type() != DataType::kComplex64 &&
      tensor.type() != DataType::kComplex128)
    return tensor;
  const DataType part = tensor.type() == DataType::kComplex64
                            ? DataType::kFloat
                            : DataType::kDouble;
  return {part, {2 * tensor.size()}, tensor.mutable_data(), tensor.owner()};
}

}  // namespace ortolan
