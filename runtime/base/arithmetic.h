// Integer helpers, and arithmetic on sizes that a model controls.

#ifndef ORTOLAN_RUNTIME_BASE_ARITHMETIC_H_
#define ORTOLAN_RUNTIME_BASE_ARITHMETIC_H_

#include <cstdint>
#include <limits>

namespace ortolan {

// For a >= 0 and b > 0.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// These stick at the limits of int64_t instead of overflowing. No shape may
// have a dimension that large, so an overflow ends in an error.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? std::numeric_limits<int64_t>::min()
               : std::numeric_limits<int64_t>::max();
}
constexpr int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? std::numeric_limits<int64_t>::min()
                            : std::numeric_limits<int64_t>::max();
}

struct IndexRange {
  int64_t begin = 0;
  int64_t end = 0;
  constexpr int64_t size() const { return end - begin; }
};

// Part `part` of [0, count) cut into `parts` ranges that differ by at most one.
constexpr IndexRange SplitEvenly(int64_t count, int64_t parts, int64_t part) {
  const int64_t base = count / parts;
  const int64_t extra = count % parts;
  const int64_t begin = part * base + (part < extra ? part : extra);
  return {begin, begin + base + (part < extra)};
}

// As SplitEvenly, with the longer parts spread out, so that no thread gets them
// all.
constexpr IndexRange SplitSpread(int64_t count, int64_t parts, int64_t part) {
  const auto start = [&](int64_t i) {
    return count / parts * i +
           static_cast<int64_t>(static_cast<double>(count % parts) * i / parts);
  };
  return {start(part), part + 1 == parts ? count : start(part + 1)};
}

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_BASE_ARITHMETIC_H_
