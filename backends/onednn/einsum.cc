// Einsum as a batch of matrix products. Operands whose axes do not line up as
// matrices are gathered a block at a time.

#include "runtime/ops/einsum.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"

namespace ortolan::onednn {
namespace {

constexpr int64_t kBlockRows = 384;
constexpr int64_t kBlockColumns = 256;

// Where a group of axes, taken as one, leads in one tensor.
class Walk {
 public:
  // Adds an inner axis.
  void Extend(int64_t size, int64_t stride) {
    if (offsets_.empty() && (size_ == 1 || stride_ == size * stride)) {
      stride_ = stride;
    } else {
      std::vector<int64_t> offsets;
      offsets.reserve(size_ * size);
      for (int64_t outer = 0; outer < size_; ++outer) {
        for (int64_t i = 0; i < size; ++i)
          offsets.push_back((*this)[outer] + i * stride);
      }
      offsets_ = std::move(offsets);
    }
    size_ *= size;
  }

  int64_t operator[](int64_t i) const {
    return is_even() ? i * stride_ : offsets_[i];
  }
  int64_t size() const { return size_; }
  bool is_even() const { return offsets_.empty(); }
  bool is_contiguous() const { return is_even() && stride_ == 1; }
  // If it is even.
  int64_t stride() const { return stride_; }
  size_t table_bytes() const { return offsets_.size() * sizeof(int64_t); }

 private:
  int64_t size_ = 1;
  int64_t stride_ = 1;
  std::vector<int64_t> offsets_;
};

// A tensor as a batch of matrices.
struct Matrices {
  // Copies a block to or from dense rows.
  void Gather(const float* x, IndexRange row_range, IndexRange column_range,
              float* dense) const {
    for (int64_t i = row_range.begin; i < row_range.end; ++i) {
      const float* row = x + rows[i];
      for (int64_t j = column_range.begin; j < column_range.end; ++j)
        *dense++ = row[columns[j]];
    }
  }
  void Scatter(const float* dense, IndexRange row_range,
               IndexRange column_range, float* y) const {
    for (int64_t i = row_range.begin; i < row_range.end; ++i) {
      float* row = y + rows[i];
      for (int64_t j = column_range.begin; j < column_range.end; ++j)
        row[columns[j]] = *dense++;
    }
  }
  bool has_dense_rows() const {
    return rows.is_even() && columns.is_contiguous();
  }
  size_t table_bytes() const {
    return batch.table_bytes() + rows.table_bytes() + columns.table_bytes();
  }

  Walk batch;
  Walk rows;
  Walk columns;
};

float Dot(const float* a, const Walk& a_walk, const float* b,
          const Walk& b_walk) {
  // Independent sums vectorise, and short runs of them keep the error down.
  constexpr int64_t kLanes = 16;
  constexpr int64_t kRun = 1024;
  const int64_t count = a_walk.size();
  const bool dense =
      a_walk.is_contiguous() && b_walk.is_even() && b_walk.stride() <= 1;
  double total = 0;
  int64_t i = 0;
  while (dense && i + kLanes <= count) {
    float sums[kLanes] = {};
    for (const int64_t end = std::min(count, i + kRun); i + kLanes <= end;
         i += kLanes) {
      if (b_walk.stride() == 0) {
        for (int64_t j = 0; j < kLanes; ++j) sums[j] += a[i + j] * b[0];
      } else {
        for (int64_t j = 0; j < kLanes; ++j) sums[j] += a[i + j] * b[i + j];
      }
    }
    for (int64_t j = 0; j < 4; ++j)
      total += (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12]);
  }
  for (; i < count; ++i) total += a[a_walk[i]] * b[b_walk[i]];
  return static_cast<float>(total);
}

class Contraction {
 public:
  explicit Contraction(std::vector<EinsumAxis> axes) {
    std::erase_if(axes, [](const EinsumAxis& axis) { return axis.size == 1; });
    // The operand that has the output's innermost free axis supplies the
    // columns.
    for (const EinsumAxis& axis : axes) {
      if (!axis.summed &&
          (axis.input_strides[0] == 0 || axis.input_strides[1] == 0))
        left_ = axis.input_strides[0] == 0 ? 0 : 1;
    }
    std::ranges::stable_sort(axes, std::greater(), [&](const EinsumAxis& axis) {
      return axis.summed ? axis.input_strides[1 - left_] : -1;
    });
    for (const EinsumAxis& axis : axes) {
      const int64_t in_a = axis.input_strides[left_];
      const int64_t in_b = axis.input_strides[1 - left_];
      if (axis.summed) {
        a_.columns.Extend(axis.size, in_a);
        b_.rows.Extend(axis.size, in_b);
      } else if (in_a == 0) {
        b_.columns.Extend(axis.size, in_b);
        c_.columns.Extend(axis.size, axis.output_stride);
      } else if (in_b == 0) {
        a_.rows.Extend(axis.size, in_a);
        c_.rows.Extend(axis.size, axis.output_stride);
      } else {
        a_.batch.Extend(axis.size, in_a);
        b_.batch.Extend(axis.size, in_b);
        c_.batch.Extend(axis.size, axis.output_stride);
      }
    }
  }

  size_t thread_scratch_bytes() const {
    if (!UsesTiles()) return 0;
    return (2 * PanelsSize(depth(), block_columns()) +
            block_rows() * (depth() + block_columns())) *
           sizeof(float);
  }
  size_t table_bytes() const {
    return a_.table_bytes() + b_.table_bytes() + c_.table_bytes();
  }
  double flops() const {
    return 2.0 * c_.batch.size() * c_.rows.size() * c_.columns.size() * depth();
  }

  void Run(const RunContext& context) const {
    // A lone input is multiplied by one.
    static constexpr float kOne = 1;
    const std::array<const float*, 2> inputs = {
        context.input(0).data<float>(),
        context.has_input(1) ? context.input(1).data<float>() : &kOne};
    const int64_t row_blocks = CeilDiv(c_.rows.size(), kBlockRows);
    const int64_t column_blocks = CeilDiv(c_.columns.size(), kBlockColumns);
    const int64_t cost =
        SaturatingMul(block_rows() * block_columns(), depth()) /
        (UsesTiles() ? 8 : 1);
    context.ParallelRanges(
        c_.batch.size() * row_blocks * column_blocks, cost,
        [&](IndexRange tasks, int thread) {
          for (int64_t task = tasks.begin; task < tasks.end; ++task) {
            const int64_t batch = task / row_blocks / column_blocks;
            const int64_t column =
                task / row_blocks % column_blocks * kBlockColumns;
            const IndexRange rows =
                SplitEvenly(c_.rows.size(), row_blocks, task % row_blocks);
            const IndexRange columns = {
                column, std::min(column + kBlockColumns, c_.columns.size())};
            const float* a = inputs[left_] + a_.batch[batch];
            const float* b = inputs[1 - left_] + b_.batch[batch];
            float* c =
                context.output(0).mutable_data<float>() + c_.batch[batch];
            if (UsesTiles()) {
              MultiplyTiles(a, b, c, rows, columns,
                            context.thread_scratch<float>(thread));
            } else {
              MultiplyDirectly(a, b, c, rows, columns);
            }
          }
        });
  }

 private:
  int64_t depth() const { return a_.columns.size(); }
  int64_t block_rows() const { return std::min(c_.rows.size(), kBlockRows); }
  int64_t block_columns() const {
    return std::min(c_.columns.size(), kBlockColumns);
  }
  // Packing pays unless the columns are few, or each is one contiguous dot
  // product.
  bool UsesTiles() const {
    return c_.columns.size() >= 4 &&
           (c_.rows.size() > 1 || (depth() > 1 && !b_.rows.is_contiguous()));
  }

  void MultiplyDirectly(const float* a, const float* b, float* c,
                        IndexRange rows, IndexRange columns) const {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      for (int64_t j = columns.begin; j < columns.end; ++j)
        c[c_.rows[i] + c_.columns[j]] =
            Dot(b + b_.columns[j], b_.rows, a + a_.rows[i], a_.columns);
    }
  }

  void MultiplyTiles(const float* a, const float* b, float* c, IndexRange rows,
                     IndexRange columns, float* scratch) const {
    float* dense_b = scratch + PanelsSize(depth(), block_columns());
    float* dense_a = dense_b + PanelsSize(depth(), block_columns());
    float* dense_c = dense_a + block_rows() * depth();
    MatrixView right = {b + b_.columns[columns.begin], b_.rows.stride(),
                        b_.columns.stride()};
    if (!b_.rows.is_even() || !b_.columns.is_even()) {
      b_.Gather(b, {0, depth()}, columns, dense_b);
      right = {dense_b, columns.size()};
    }
    Product product = {.a = dense_a,
                       .a_stride = depth(),
                       .rows = rows.size(),
                       .b = PackPanels(right, depth(), columns.size(), scratch),
                       .c = dense_c,
                       .c_stride = columns.size()};
    if (a_.has_dense_rows()) {
      product.a = a + a_.rows[rows.begin];
      product.a_stride = a_.rows.stride();
    } else {
      a_.Gather(a, rows, {0, depth()}, dense_a);
    }
    if (c_.has_dense_rows()) {
      product.c = c + c_.rows[rows.begin] + columns.begin;
      product.c_stride = c_.rows.stride();
    }
    Multiply(product);
    if (!c_.has_dense_rows()) c_.Scatter(dense_c, rows, columns, c);
  }

  // Which input is a.
  int left_ = 1;
  Matrices a_;
  Matrices b_;
  Matrices c_;
};

absl::Status FillWithZeros(RunContext& context) {
  std::ranges::fill(context.output(0).mutable_span<float>(), 0);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateEinsum(const EinsumOp& op,
                                    const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(std::vector<EinsumAxis> axes, op.Axes(context));
        if (std::ranges::count(axes, 0, &EinsumAxis::size) > 0)
          return Step{.run = FillWithZeros};
        auto contraction = std::make_shared<const Contraction>(std::move(axes));
        return Step{.run =
                        [contraction](RunContext& run) {
                          contraction->Run(run);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = contraction->thread_scratch_bytes(),
                    .retained_bytes = contraction->table_bytes(),
                    .flops = contraction->flops()};
      }};
}

}  // namespace

void AddEinsumKernels(KernelTable& table) { table.Add(CreateEinsum); }

}  // namespace ortolan::onednn
