#ifndef ORTOLAN_RUNTIME_OPS_ML_KEY_INDEX_H_
#define ORTOLAN_RUNTIME_OPS_ML_KEY_INDEX_H_

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "runtime/tensor/tensor.h"

namespace ortolan {

// Finds strings or numbers in a fixed list. NaN equals NaN here, and the first
// of equal keys counts.
class KeyIndex {
 public:
  static constexpr int64_t kMissing = -1;

  KeyIndex() = default;
  // `keys` must own its memory.
  explicit KeyIndex(Tensor keys);

  int64_t size() const { return keys_.size(); }
  bool holds_strings() const { return keys_.type() == DataType::kString; }

  // The position among the keys of one element of `queries`, which holds
  // strings if the keys do. Integer keys see a real number truncated.
  int64_t Find(const Tensor& queries, int64_t index) const;

 private:
  int64_t Code(const Tensor& numbers, int64_t index) const;

  Tensor keys_;
  absl::flat_hash_map<std::string_view, int64_t> strings_;
  absl::flat_hash_map<int64_t, int64_t> numbers_;
};

}  // namespace ortolan

#endif  // ORTOLAN_RUNTIME_OPS_ML_KEY_INDEX_H_
