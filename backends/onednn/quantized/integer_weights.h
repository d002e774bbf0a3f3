// The right-hand side of an 8-bit product, packed for this processor.

#ifndef ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_WEIGHTS_H_
#define ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/tensor/data_type.h"

namespace ortolan::onednn {

// Three exact ways to multiply unsigned bytes by signed ones.
enum class IntegerMethod : uint8_t {
  // Both sides are widened to 16 bits, and multiplied in pairs.
  kPairs,
  // The processor sums four products into 32 bits (VNNI).
  kQuads,
  // The processor sums two products into 16 bits, and saturates. The weights
  // are therefore arranged in runs of steps so small that no input can make a
  // 16-bit sum span more than 16 bits, and a run's sums start from the value
  // that centres that span. Trained weights allow runs of three to ten steps,
  // and then this is up to 1.7 times as fast as kPairs.
  kRuns,
};

// Element (k, column) is data[k * depth_stride + column * column_stride].
struct ByteMatrix {
  const uint8_t* data = nullptr;
  DataType type = DataType::kInt8;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t depth_stride = 0;
  int64_t column_stride = 1;
};

// Weights are held signed, so uint8 ones lose 128. A step of a panel holds two
// (kPairs) or four consecutive weights of each of its columns.
struct IntegerPanel {
  const int8_t* steps = nullptr;
  // The rest is for kRuns. For each run, the 16-bit values that its sums start
  // from, which take as much room as a step. The steps follow these.
  const int8_t* starts = nullptr;
  std::vector<uint8_t> run_lengths;
  // Where in a row of the input each step reads.
  std::vector<uint32_t> step_offsets;
  // For each column, minus the total of its starting values.
  std::vector<int32_t> corrections;
};

class IntegerWeights {
 public:
  // For constant weights. Picks the fastest method unless one is given.
  static absl::StatusOr<IntegerWeights> Pack(
      const ByteMatrix& matrix, int threads,
      std::optional<IntegerMethod> method = std::nullopt);

  // For weights that change: makes room once, then Repack allocates nothing.
  static absl::StatusOr<IntegerWeights> Reserve(int64_t depth, int64_t columns);
  void Repack(const ByteMatrix& matrix, int threads);

  IntegerMethod method() const { return method_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  const IntegerPanel& panel(int64_t index) const { return panels_[index]; }
  const int32_t* column_sums() const { return column_sums_.data(); }

 private:
  IntegerWeights(int64_t depth, int64_t columns, IntegerMethod method);
  absl::Status AllocatePlainPanels();
  // Returns false, with nothing packed, if kPairs would be faster and
  // `required` is not set.
  absl::StatusOr<bool> PackRuns(const ByteMatrix& matrix, int threads,
                                bool required);

  IntegerMethod method_;
  int64_t depth_;
  int64_t columns_;
  std::vector<IntegerPanel> panels_;
  std::vector<int32_t> column_sums_;
  std::shared_ptr<void> storage_;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_QUANTIZED_INTEGER_WEIGHTS_H_
