#include "runtime/ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "backends/common/arithmetic.h"
#include "backends/common/elements.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/families.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "backends/onednn/reduce_loops.h"
#include "backends/onednn/refusals.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"
#include "runtime/ops/softmax.h"
#include "runtime/tensor/convert.h"

namespace ortolan::onednn {
namespace {

// Reduces [outer, length, inner] to [outer, chunks, inner]. A long axis goes in
// chunks, and so through several passes. That bounds the rounding error and
// gives threads work, with the same result on any number of them.
struct Pass {
  int64_t chunks() const {
    return std::max<int64_t>(CeilDiv(lanes.length, chunk), 1);
  }
  int64_t results() const { return lanes.count() * chunks(); }

  AxisLanes lanes;
  int64_t chunk;
};
using Passes = absl::InlinedVector<Pass, 2>;

Passes PlanPasses(ShapeView shape, ShapeView kept) {
  if (NumElements(shape) == NumElements(kept) || NumElements(shape) == 0) {
    return {
        {{1, std::min<int64_t>(NumElements(shape), 1), NumElements(kept)}, 1}};
  }
  Passes passes;
  int64_t inner = 1;
  for (size_t end = shape.size(); end > 0;) {
    if (kept[end - 1] != 1) {
      inner *= shape[--end];
      continue;
    }
    int64_t length = 1;
    while (end > 0 && kept[end - 1] == 1) length *= shape[--end];
    for (; length > 1; length = passes.back().chunks()) {
      passes.push_back({{NumElements(shape.first(end)), length, inner},
                        inner == 1 ? 8192 : 256});
    }
  }
  return passes;
}

// Rows that would not fill a vector are turned into columns.
void ReduceRows(const ReduceLoops& loops, const std::byte* from,
                int64_t from_size, int64_t rows, int64_t length, std::byte* to,
                int64_t to_size) {
  constexpr int64_t kShortRow = 8;
  constexpr int64_t kBlock = 256;
  if (length >= kShortRow || length == 0)
    return loops.rows(from, rows, length, to);
  alignas(64) std::byte columns[kShortRow * kBlock * sizeof(int64_t)];
  for (int64_t row = 0; row < rows; row += kBlock) {
    const int64_t count = std::min(kBlock, rows - row);
    TransposeUnits({{length, from_size, count * from_size},
                    {count, length * from_size, from_size},
                    from_size},
                   from + row * length * from_size, columns);
    loops.columns(columns, length, count, count, to + row * to_size);
  }
}

void RunPass(const Pass& pass, const ReduceLoops& loops, const std::byte* from,
             int64_t from_size, std::byte* to, int64_t to_size,
             RunContext& context) {
  const auto [outer, length, inner] = pass.lanes;
  const int64_t chunks = pass.chunks();
  const int64_t cost = std::min(length, pass.chunk) / 2 + 2;
  if (inner == 1 && chunks == 1) {
    return context.ParallelRanges(outer, cost, [&](IndexRange rows, int) {
      ReduceRows(loops, from + rows.begin * length * from_size, from_size,
                 rows.size(), length, to + rows.begin * to_size, to_size);
    });
  }
  // Threads share the results, in groups of whole vectors.
  constexpr int64_t kGroup = 64;
  const int64_t groups = CeilDiv(inner, kGroup);
  context.ParallelRanges(
      outer * chunks * groups, cost * std::min(inner, kGroup),
      [&](IndexRange range, int) {
        for (int64_t block = range.begin / groups; block * groups < range.end;
             ++block) {
          const int64_t left =
              std::max<int64_t>(range.begin - block * groups, 0) * kGroup;
          const int64_t right =
              std::min((range.end - block * groups) * kGroup, inner);
          const int64_t top = block % chunks * pass.chunk;
          const int64_t rows = std::min(pass.chunk, length - top);
          const std::byte* source =
              from +
              ((block / chunks * length + top) * inner + left) * from_size;
          std::byte* destination = to + (block * inner + left) * to_size;
          if (inner == 1) {
            loops.rows(source, 1, rows, destination);
          } else {
            loops.columns(source, rows, right - left, inner, destination);
          }
        }
      });
}

// What the first pass does. The others add up, unless it is Prod, Max or Min.
ReduceKind FirstStep(ReduceKind kind) {
  if (kind == ReduceKind::kMean || kind == ReduceKind::kLogSum)
    return ReduceKind::kSum;
  return kind == ReduceKind::kL2 ? ReduceKind::kSumSquare : kind;
}

template <typename T>
void Finish(ReduceKind kind, int64_t count, absl::Span<T> totals) {
  if (kind == ReduceKind::kMean) {
    for (T& total : totals) total /= static_cast<T>(count);
  } else if (kind == ReduceKind::kL2) {
    for (T& total : totals) total = std::sqrt(total);
  } else if (kind == ReduceKind::kLogSum) {
    for (T& total : totals) total = std::log(total);
  }
}

struct Reduction {
  // Each pass but the last has its own part of the scratch memory.
  size_t ScratchBytes(const Passes& passes) const {
    size_t bytes = 0;
    for (size_t i = 0; i + 1 < passes.size(); ++i)
      bytes += passes[i].results() * element_size;
    return bytes;
  }

  void Run(const Passes& passes, RunContext& context) const {
    const Tensor& result = context.output(0);
    const std::byte* from = context.input(0).data();
    std::byte* scratch = context.scratch();
    for (const Pass& pass : passes) {
      std::byte* to = &pass == &passes.back() ? result.mutable_data() : scratch;
      const bool is_first = &pass == &passes.front();
      RunPass(pass, is_first ? first : later, from,
              is_first ? ElementSize(context.type(0)) : element_size, to,
              element_size, context);
      from = to;
      if (to == scratch) scratch += pass.results() * element_size;
    }
    const int64_t count = context.input(0).size() / result.size();
    if (levels != nullptr) {
      for (float& total : result.mutable_span<float>())
        total = static_cast<float>(
            (static_cast<double>(total) / count - levels->zero_point) *
            levels->scale);
    } else if (result.type() == DataType::kFloat) {
      Finish(kind, count, result.mutable_span<float>());
    }
    if (result.type() == DataType::kDouble)
      Finish(kind, count, result.mutable_span<double>());
    // The loops take a bool for a byte, whose identity for Min is 255.
    if (result.type() == DataType::kBool && count == 0)
      std::ranges::replace(result.mutable_span<uint8_t>(), 255, 1);
  }

  ReduceKind kind;
  int64_t element_size;
  ReduceLoops first;
  ReduceLoops later;
  // Set if the input is quantised.
  const LevelMeanOp* levels = nullptr;
};

Kernel ReductionKernel(const ReduceOp& op, const Reduction& reduction) {
  return Kernel{.prepare = [&op, reduction](const PrepareContext& context)
                    -> absl::StatusOr<Step> {
    ABSL_ASSIGN_OR_RETURN(const Shape kept, op.KeptShape(context));
    const Passes passes = PlanPasses(context.shape(0), kept);
    return Step{.run =
                    [reduction, passes](RunContext& context) {
                      reduction.Run(passes, context);
                      return absl::OkStatus();
                    },
                .scratch_bytes = reduction.ScratchBytes(passes)};
  }};
}

absl::StatusOr<Kernel> CreateReduce(const ReduceOp& op,
                                    const KernelRequest& request) {
  const DataType type = request.type(0);
  const ReduceKind first = FirstStep(op.kind);
  const bool maps = first == ReduceKind::kL1 || first == ReduceKind::kSumSquare;
  const Reduction reduction = {
      op.kind, static_cast<int64_t>(ElementSize(type)),
      FindReduceLoops(first, type),
      FindReduceLoops(maps ? ReduceKind::kSum : first, type)};
  if (reduction.first.rows == nullptr ||
      (first != op.kind && !IsFloating(type)))
    return NoKernelFor(type);
  return ReductionKernel(op, reduction);
}

absl::StatusOr<Kernel> CreateLevelMean(const LevelMeanOp& op,
                                       const KernelRequest& request) {
  return ReductionKernel(
      op, {ReduceKind::kMean, sizeof(float), FindByteSumLoops(request.type(0)),
           FindReduceLoops(ReduceKind::kSum, DataType::kFloat), &op});
}

// Positions down columns are kept in lanes of 32 bits.
absl::Status CheckPositionsFit(const AxisLanes& lanes) {
  if (lanes.inner > 1 && lanes.length > std::numeric_limits<int32_t>::max())
    return Unsupported("an outer axis of ", lanes.length,
                       " elements is too long");
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateArgReduce(const ArgReduceOp& op,
                                       const KernelRequest& request) {
  if (op.last_among_equals) return Unsupported("select_last_index is set");
  const ReduceLoops loops = FindArgReduceLoops(op.largest, request.type(0));
  if (loops.rows == nullptr) return NoKernelFor(request.type(0));
  return SimpleKernel([&op, loops](RunContext& context) -> absl::Status {
    const int axis = AxisIndex(op.axis, context.rank(0));
    const AxisLanes lanes = AxisLanes::Of(context.shape(0), axis, axis + 1);
    ABSL_RETURN_IF_ERROR(CheckPositionsFit(lanes));
    RunPass({lanes, lanes.length}, loops, context.input(0).data(),
            ElementSize(context.type(0)), context.output(0).mutable_data(),
            sizeof(int64_t), context);
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> CreateHardmax(const HardmaxOp& op,
                                     const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  const ReduceLoops loops = FindArgReduceLoops(true, DataType::kFloat);
  return Kernel{.prepare = [&op, loops](const PrepareContext& context)
                    -> absl::StatusOr<Step> {
    const AxisLanes lanes = op.Lanes(context.shape(0));
    ABSL_RETURN_IF_ERROR(CheckPositionsFit(lanes));
    const auto run = [lanes, loops](RunContext& context) {
      RunPass({lanes, lanes.length}, loops, context.input(0).data(),
              sizeof(float), context.scratch(), sizeof(int64_t), context);
      const int64_t size = lanes.length * lanes.inner;
      context.ParallelRanges(
          lanes.outer, size / 2, [&](IndexRange blocks, int) {
            float* y =
                context.output(0).mutable_data<float>() + blocks.begin * size;
            const int64_t* position =
                context.scratch<int64_t>() + blocks.begin * lanes.inner;
            std::fill_n(y, blocks.size() * size, 0);
            for (int64_t block = 0; block < blocks.size(); ++block, y += size) {
              for (int64_t i = 0; i < lanes.inner; ++i)
                y[*position++ * lanes.inner + i] = 1;
            }
          });
      return absl::OkStatus();
    };
    return Step{.run = run, .scratch_bytes = lanes.count() * sizeof(int64_t)};
  }};
}

template <typename T, BinaryKind kKind>
absl::Status Accumulate(const CumulativeOp& op, RunContext& context) {
  const int axis = AxisIndex(IntsOf(context, 1)[0], context.rank(0));
  const auto [outer, length, inner] =
      AxisLanes::Of(context.shape(0), axis, axis + 1);
  const int64_t step = op.reverse ? -inner : inner;
  const int64_t lag = op.exclusive ? step : 0;
  context.ParallelRanges(outer, length * inner, [&](IndexRange range, int) {
    for (int64_t block = range.begin; block < range.end; ++block) {
      const int64_t start =
          (block * length + (op.reverse ? length - 1 : 0)) * inner;
      const T* x = context.input(0).data<T>() + start;
      T* y = context.output(0).mutable_data<T>() + start;
      for (int64_t j = 0; j < inner; ++j)
        y[j] = op.exclusive ? T{kKind == BinaryKind::kMul} : x[j];
      if (inner == 1) {
        T total = *y;
        for (int64_t at = step; at != length * step; at += step)
          y[at] = total = Combine(kKind, total, x[at - lag]);
        continue;
      }
      for (int64_t at = step; at != length * step; at += step) {
        for (int64_t j = 0; j < inner; ++j)
          y[at + j] = Combine(kKind, y[at - step + j], x[at - lag + j]);
      }
    }
  });
  return absl::OkStatus();
}

template <typename T>
Kernel CumulativeKernel(const CumulativeOp& op) {
  const auto run = op.product ? Accumulate<T, BinaryKind::kMul>
                              : Accumulate<T, BinaryKind::kAdd>;
  return SimpleKernel(
      [&op, run](RunContext& context) { return run(op, context); });
}

absl::StatusOr<Kernel> CreateCumulative(const CumulativeOp& op,
                                        const KernelRequest& request) {
  switch (request.type(0)) {
    case DataType::kFloat:
      return CumulativeKernel<float>(op);
    case DataType::kDouble:
      return CumulativeKernel<double>(op);
    case DataType::kInt32:
      return CumulativeKernel<int32_t>(op);
    case DataType::kInt64:
      return CumulativeKernel<int64_t>(op);
    default:
      return NoKernelFor(request.type(0));
  }
}

}  // namespace

void AddReductionKernels(KernelTable& table) {
  table.Add(CreateArgReduce);
  table.Add(CreateCumulative);
  table.Add(CreateHardmax);
  table.Add(CreateLevelMean);
  table.Add(CreateReduce);
}

}  // namespace ortolan::onednn
