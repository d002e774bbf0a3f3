#include "backends/onednn/quantized/integer_product.h"

#include <algorithm>

#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

using enum IntegerProductOp::Input;

// One input's value for each column. An omitted input is zero throughout.
template <typename T>
class ColumnReader {
 public:
  ColumnReader(const Operands& operands, const ColumnParameters& parameters,
               int input) {
    if (!operands.has_input(input)) return;
    first_ = operands.input(input).data<T>() + parameters[input].first;
    step_ = parameters[input].step;
  }
  T operator[](int64_t column) const { return first_[column * step_]; }
  bool varies() const { return step_ != 0; }

  // Calls `visit(column, value)`, in loops that vectorise.
  template <typename Visit>
  void ForEach(int64_t columns, Visit visit) const {
    const T* __restrict values = first_;
    if (varies()) {
      for (int64_t column = 0; column < columns; ++column)
        visit(column, values[column]);
    } else {
      const T value = *values;
      for (int64_t column = 0; column < columns; ++column) visit(column, value);
    }
  }

 private:
  static constexpr T kZero = 0;
  const T* first_ = &kZero;
  int64_t step_ = 0;
};

}  // namespace

SumEpilogue MakeEpilogue(const IntegerProductOp& op, const Operands& operands,
                         const ColumnParameters& parameters,
                         absl::Span<const int32_t> column_sums, int64_t depth,
                         int64_t y_first, std::byte* storage) {
  const auto bytes = [&](int input) {
    return ColumnReader<uint8_t>(operands, parameters, input);
  };
  const auto floats = [&](int input) {
    return ColumnReader<float>(operands, parameters, input);
  };
  const int64_t columns = std::ssize(column_sums);
  const Tensor& y = operands.output(0);
  // Unsigned, since the sums wrap.
  auto* const offsets = reinterpret_cast<uint32_t*>(storage);
  auto* const row_factors = reinterpret_cast<int32_t*>(offsets + columns);
  auto* const scales = reinterpret_cast<float*>(row_factors + columns);
  float* const biases = scales + columns;
  SumEpilogue epilogue = {
      .offsets = reinterpret_cast<int32_t*>(offsets),
      .type = y.type(),
      .y = y.mutable_data() + y_first * ElementSize(y.type()),
      .y_stride = columns};

  const uint32_t x_zero = bytes(kXZero)[0] ^ SignFlip(operands.type(kX));
  const uint8_t w_flip = SignFlip(operands.type(kW));
  const auto steps = static_cast<uint32_t>(depth);
  int32_t any_factor = 0;
  bytes(kWZero).ForEach(columns, [&](int64_t column, uint8_t zero) {
    const int32_t factor = 128 - (zero ^ w_flip);
    row_factors[column] = factor;
    offsets[column] = -x_zero * (column_sums[column] + steps * factor);
    any_factor |= factor;
  });
  if (any_factor != 0) epilogue.row_factors = row_factors;
  if (operands.has_input(kSumBias)) {
    ColumnReader<uint32_t>(operands, parameters, kSumBias)
        .ForEach(columns, [&](int64_t column, uint32_t bias) {
          offsets[column] += bias;
        });
  }
  if (!operands.has_input(kXScale)) return epilogue;

  const float x_scale = floats(kXScale)[0];
  floats(kWScale).ForEach(columns, [&](int64_t column, float scale) {
    scales[column] = x_scale * scale;
  });
  epilogue.scales = scales;
  if (operands.has_input(kBias)) {
    floats(kBias).ForEach(
        columns, [&](int64_t column, float bias) { biases[column] = bias; });
    epilogue.biases = biases;
  }
  if (!operands.has_input(kYScale)) return epilogue;

  floats(kYScale).ForEach(
      columns, [&](int64_t column, float scale) { scales[column] /= scale; });
  if (epilogue.biases != nullptr)
    floats(kYScale).ForEach(
        columns, [&](int64_t column, float scale) { biases[column] /= scale; });
  const uint8_t y_flip = SignFlip(y.type());
  epilogue.format =
      ByteFormat(y.type(), (bytes(kYZero)[0] ^ y_flip) - y_flip, op.clamp);
  return epilogue;
}

SumEpilogue SkipColumns(SumEpilogue epilogue, int64_t columns) {
  const auto skip = [columns](auto*& values) {
    if (values != nullptr) values += columns;
  };
  skip(epilogue.offsets);
  skip(epilogue.row_factors);
  skip(epilogue.scales);
  skip(epilogue.biases);
  epilogue.y += columns * ElementSize(epilogue.type);
  return epilogue;
}

IntegerBlocks::IntegerBlocks(int64_t rows, int64_t columns, int64_t depth,
                             int64_t groups, int threads)
    : split_(rows, columns, IntegerPanelWidth(),
             1.0 * rows * columns * depth * groups, threads) {
  constexpr int64_t kBlockBytes = 256 << 10;
  const int64_t limit =
      std::clamp<int64_t>(kBlockBytes / (depth + 1) / kIntegerTileRows, 2, 12) *
      kIntegerTileRows;
  const int64_t most = std::max<int64_t>(split_.most_rows(), 1);
  block_rows_ = RoundUp(CeilDiv(most, CeilDiv(most, limit)),
                        std::min(most, kIntegerTileRows));
}

void IntegerBlocks::Run(
    absl::FunctionRef<void(IndexRange, IndexRange, int)> block) const {
  const int64_t blocks = CeilDiv(split_.most_rows(), block_rows_);
  ParallelFor(static_cast<int>(split_.parts()), split_.parts() * blocks,
              [&](int64_t task, int thread) {
                const IndexRange rows = split_.rows(task / blocks);
                const int64_t first = rows.begin + task % blocks * block_rows_;
                if (first < rows.end)
                  block({first, std::min(first + block_rows_, rows.end)},
                        split_.columns(task / blocks), thread);
              });
}

}  // namespace ortolan::onednn
