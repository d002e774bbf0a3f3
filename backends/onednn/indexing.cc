// Gather and scatter check the indices and turn them into byte offsets, which
// then serve any element type.

#include "runtime/ops/indexing.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <utility>

#include "backends/common/arithmetic.h"
#include "backends/common/elements.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/families.h"
#include "backends/onednn/refusals.h"
#include "backends/onednn/strided_copy.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/lanes.h"

namespace ortolan::onednn {
namespace {

// Makes `index` count from the start. Returns false if it is out of range.
bool Normalize(int64_t& index, int64_t size) {
  const auto inside = [&] {
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
  };
  if (inside()) [[likely]]
    return true;
  if (index < 0) index += size;
  return inside();
}

// Indices that lie `spacing` apart and count along one axis of the data.
struct IndexRun {
  int64_t first = 0;
  int64_t count = 0;
  int64_t spacing = 1;
  int64_t axis_size = 0;
  int64_t axis_step = 0;
};

// Sets offsets[i] to base(i) plus the place of the i-th index.
template <typename Index, typename Base>
absl::Status ResolveAs(const Index* indices, IndexRun run, Base base,
                       int64_t* offsets) {
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t index = indices[run.first + i * run.spacing];
    int64_t position = index;
    if (!Normalize(position, run.axis_size))
      return IndexOutOfRange(index, run.axis_size);
    offsets[i] = base(i) + position * run.axis_step;
  }
  return absl::OkStatus();
}

template <typename Base>
absl::Status Resolve(const Tensor& indices, IndexRun run, Base base,
                     int64_t* offsets) {
  return indices.type() == DataType::kInt64
             ? ResolveAs(indices.data<int64_t>(), run, base, offsets)
             : ResolveAs(indices.data<int32_t>(), run, base, offsets);
}

// The pieces of the data that the indices pick, in order.
struct Pieces {
  int64_t count = 0;
  int64_t bytes = 0;
  // Finds the offsets of the pieces in a range.
  std::function<absl::Status(const Tensor& indices, IndexRange range,
                             int64_t* offsets)>
      locate;
};

// The elements that the indices of GatherElements or ScatterElements name.
class ElementWalk {
 public:
  ElementWalk(const Operands& operands, int64_t given_axis)
      : steps_(ContiguousStrides(operands.shape(0))) {
    const int axis = AxisIndex(given_axis, operands.rank(0));
    for (int64_t& step : steps_) step *= ElementSize(operands.type(0));
    axis_size_ = operands.shape(0)[axis];
    axis_step_ = std::exchange(steps_[axis], 0);
  }

  // Calls `visit(i, offset)` for each position i in `range`.
  template <typename Visit>
  absl::Status Run(const Tensor& indices, IndexRange range, Visit visit) const {
    return indices.type() == DataType::kInt64
               ? RunOn(indices.data<int64_t>(), indices.shape(), range, visit)
               : RunOn(indices.data<int32_t>(), indices.shape(), range, visit);
  }

 private:
  template <typename Index, typename Visit>
  absl::Status RunOn(const Index* indices, ShapeView shape, IndexRange range,
                     Visit visit) const {
    const int last = static_cast<int>(shape.size()) - 1;
    const int64_t size = axis_size_;
    const int64_t axis_step = axis_step_;
    const int64_t step = steps_[last];
    int64_t at[kMaxRank];
    int64_t row = 0;
    for (int64_t d = last, rest = range.begin; d >= 0; rest /= shape[d--]) {
      at[d] = rest % shape[d];
      if (d < last) row += at[d] * steps_[d];
    }
    for (int64_t i = range.begin, column = at[last]; i < range.end;
         column = 0) {
      const int64_t end = std::min(i + shape[last] - column, range.end);
#pragma unroll 4
      for (int64_t base = row + column * step; i < end; ++i, base += step) {
        int64_t position = indices[i];
        if (!Normalize(position, size))
          return IndexOutOfRange(indices[i], size);
        visit(i, base + position * axis_step);
      }
      for (int d = last - 1; d >= 0; at[d--] = 0) {
        row += steps_[d];
        if (++at[d] < shape[d]) break;
        row -= shape[d] * steps_[d];
      }
    }
    return absl::OkStatus();
  }

  // In bytes, and zero for the axis.
  Shape steps_;
  int64_t axis_size_;
  int64_t axis_step_;
};

Pieces ElementPieces(const Operands& operands, int64_t axis) {
  return {operands.input(1).size(),
          static_cast<int64_t>(ElementSize(operands.type(0))),
          [walk = ElementWalk(operands, axis)](
              const Tensor& indices, IndexRange range, int64_t* offsets) {
            return walk.Run(indices, range, [=](int64_t i, int64_t offset) {
              offsets[i - range.begin] = offset;
            });
          }};
}

Pieces TuplePieces(const Operands& operands, int64_t batch_dims) {
  const ShapeView data = operands.shape(0);
  const ShapeView shape = operands.shape(1);
  const Shape sizes(data.begin() + batch_dims,
                    data.begin() + batch_dims + shape.back());
  const int64_t bytes = NumElements(data.subspan(batch_dims + shape.back())) *
                        ElementSize(operands.type(0));
  const int64_t per_batch =
      NumElements(shape.subspan(batch_dims, shape.size() - 1 - batch_dims));
  return {NumElements(shape.first(shape.size() - 1)), bytes,
          [sizes, bytes, per_batch](const Tensor& indices, IndexRange range,
                                    int64_t* offsets) -> absl::Status {
            const int64_t depth = std::ssize(sizes);
            const int64_t batch_bytes = NumElements(sizes) * bytes;
            for (int64_t batch = range.begin / per_batch;
                 batch * per_batch < range.end; ++batch) {
              std::fill(offsets + std::max<int64_t>(
                                      batch * per_batch - range.begin, 0),
                        offsets + std::min((batch + 1) * per_batch, range.end) -
                            range.begin,
                        batch * batch_bytes);
            }
            int64_t step = bytes;
            for (int64_t d = depth; d-- > 0; step *= sizes[d]) {
              const IndexRun run = {range.begin * depth + d, range.size(),
                                    depth, sizes[d], step};
              ABSL_RETURN_IF_ERROR(Resolve(
                  indices, run, [offsets](int64_t i) { return offsets[i]; },
                  offsets));
            }
            return absl::OkStatus();
          }};
}

// Calls `use(chunk, offsets)` for chunks of the pieces in `range`.
template <typename Use>
absl::Status ForEachChunk(const Pieces& pieces, const Tensor& indices,
                          IndexRange range, Use use) {
  constexpr int64_t kChunk = 512;
  int64_t offsets[kChunk];
  for (int64_t begin = range.begin; begin < range.end; begin += kChunk) {
    const IndexRange chunk = {begin, std::min(begin + kChunk, range.end)};
    ABSL_RETURN_IF_ERROR(pieces.locate(indices, chunk, offsets));
    use(chunk, offsets);
  }
  return absl::OkStatus();
}

absl::Status GatherInParallel(
    int64_t count, int64_t bytes, RunContext& context,
    absl::FunctionRef<absl::Status(IndexRange)> gather) {
  std::atomic<bool> failed = false;
  context.ParallelRanges(count, CopyCost(bytes), [&](IndexRange range, int) {
    if (!gather(range).ok()) failed = true;
  });
  // Going through it again names the same index on any number of threads.
  return failed ? gather({0, count}) : absl::OkStatus();
}

absl::Status GatherPieces(const Pieces& pieces, RunContext& context) {
  return GatherInParallel(
      pieces.count, pieces.bytes, context, [&](IndexRange range) {
        return ForEachChunk(pieces, context.input(1), range,
                            [&](IndexRange chunk, const int64_t* offsets) {
                              GatherUnits({}, offsets, chunk.size(),
                                          pieces.bytes, context.input(0).data(),
                                          context.output(0).mutable_data() +
                                              chunk.begin * pieces.bytes);
                            });
      });
}

absl::Status GatherElements(const ElementWalk& walk, RunContext& context) {
  const std::byte* from = context.input(0).data();
  std::byte* to = context.output(0).mutable_data();
  const size_t bytes = ElementSize(context.type(0));
  return GatherInParallel(
      context.input(1).size(), bytes, context, [&](IndexRange range) {
        return WithElementSize(bytes, [&](auto size) {
          return walk.Run(context.input(1), range,
                          [=](int64_t i, int64_t offset) {
                            std::memcpy(to + i * size, from + offset, size);
                          });
        });
      });
}

// Applies updates, which are consecutive, to the pieces at `offsets`.
using Update = void (*)(BinaryKind kind, const int64_t* offsets, int64_t count,
                        int64_t bytes, const std::byte* updates,
                        std::byte* data);

void Replace(BinaryKind /*kind*/, const int64_t* offsets, int64_t count,
             int64_t bytes, const std::byte* updates, std::byte* data) {
  const auto move = [&](auto size) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(data + offsets[i], updates + i * size, size);
  };
  if (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8 || bytes == 16)
    return WithElementSize(bytes, move);
  move(bytes);
}

template <typename T>
void Accumulate(BinaryKind kind, const int64_t* offsets, int64_t count,
                int64_t bytes, const std::byte* updates, std::byte* data) {
  const int64_t length = bytes / sizeof(T);
  const auto apply = [&](auto combine) {
    const T* update = reinterpret_cast<const T*>(updates);
    for (int64_t i = 0; i < count; ++i) {
      T* target = reinterpret_cast<T*>(data + offsets[i]);
      for (int64_t j = 0; j < length; ++j)
        target[j] = combine(target[j], *update++);
    }
  };
  if (kind == BinaryKind::kAdd)
    return apply([](T a, T b) { return Combine(BinaryKind::kAdd, a, b); });
  if (kind == BinaryKind::kMul)
    return apply([](T a, T b) { return Combine(BinaryKind::kMul, a, b); });
  apply([kind](T a, T b) {
    return kind == BinaryKind::kMax ? Combine(BinaryKind::kMax, a, b)
                                    : Combine(BinaryKind::kMin, a, b);
  });
}

absl::StatusOr<Update> ChooseUpdate(const ScatterOp& op, DataType type) {
  if (!op.reduction && type != DataType::kString) return &Replace;
  if (type == DataType::kFloat) return &Accumulate<float>;
  if (type == DataType::kDouble) return &Accumulate<double>;
  if (type == DataType::kInt32) return &Accumulate<int32_t>;
  if (type == DataType::kInt64) return &Accumulate<int64_t>;
  return NoKernelFor(type);
}

using FindPieces = Pieces (*)(const Operands&, int64_t attribute);

absl::StatusOr<Kernel> CreateScatter(const ScatterOp& op, FindPieces find,
                                     int64_t attribute,
                                     const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Update update, ChooseUpdate(op, request.type(0)));
  const BinaryKind kind = op.reduction.value_or(BinaryKind::kAdd);
  return Kernel{
      .prepare = [=](const PrepareContext& context) -> absl::StatusOr<Step> {
        if (context.output(0).size() == 0) return Step{};
        const StridedCopy copy({context.input(0).size()}, {1},
                               ElementSize(context.type(0)));
        return Step{
            .run = [=, pieces = find(context, attribute)](RunContext& context) {
              std::byte* result = context.output(0).mutable_data();
              copy.Run(context.input(0).data(), result, context);
              // On one thread, since indices may repeat.
              return ForEachChunk(
                  pieces, context.input(1), {0, pieces.count},
                  [&](IndexRange chunk, const int64_t* offsets) {
                    update(kind, offsets, chunk.size(), pieces.bytes,
                           context.input(2).data() + chunk.begin * pieces.bytes,
                           result);
                  });
            }};
      }};
}

absl::StatusOr<Kernel> CreateGatherElements(const GatherElementsOp& op,
                                            const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        return Step{
            .run = [walk = ElementWalk(context, op.axis)](RunContext& context) {
              return GatherElements(walk, context);
            }};
      }};
}

absl::StatusOr<Kernel> CreateGatherND(const GatherNDOp& op,
                                      const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RefuseStrings(request));
  return Kernel{
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        return Step{.run = [pieces = TuplePieces(context, op.batch_dims)](
                               RunContext& context) {
          return GatherPieces(pieces, context);
        }};
      }};
}

absl::StatusOr<Kernel> CreateScatterElements(const ScatterElementsOp& op,
                                             const KernelRequest& request) {
  return CreateScatter(op, ElementPieces, op.axis, request);
}

absl::StatusOr<Kernel> CreateScatterND(const ScatterNDOp& op,
                                       const KernelRequest& request) {
  return CreateScatter(op, TuplePieces, 0, request);
}

// Every row of the data shares one set of offsets.
absl::Status RunGather(const AxisLanes& lanes, RunContext& context) {
  const int64_t count = context.input(1).size();
  const int64_t unit = lanes.inner * ElementSize(context.type(0));
  int64_t* offsets = context.scratch<int64_t>();
  ABSL_RETURN_IF_ERROR(Resolve(
      context.input(1), {0, count, 1, lanes.length, unit},
      [](int64_t) { return 0; }, offsets));
  const std::byte* from = context.input(0).data();
  std::byte* to = context.output(0).mutable_data();
  const int64_t from_step = lanes.length * unit;
  const int64_t to_step = count * unit;
  if (lanes.outer >= std::min<int64_t>(count, 4 * context.threads())) {
    context.ParallelRanges(
        lanes.outer, count * CopyCost(unit), [&](IndexRange rows, int) {
          GatherUnits({rows.size(), from_step, to_step}, offsets, count, unit,
                      from + rows.begin * from_step, to + rows.begin * to_step);
        });
  } else {
    context.ParallelRanges(
        count, lanes.outer * CopyCost(unit), [&](IndexRange range, int) {
          GatherUnits({lanes.outer, from_step, to_step}, offsets + range.begin,
                      range.size(), unit, from, to + range.begin * unit);
        });
  }
  return absl::OkStatus();
}

// Strings are assigned, so these offsets count elements rather than bytes.
absl::Status RunStringGather(const AxisLanes& lanes, RunContext& context) {
  const int64_t count = context.input(1).size();
  int64_t* offsets = context.scratch<int64_t>();
  ABSL_RETURN_IF_ERROR(Resolve(
      context.input(1), {0, count, 1, lanes.length, lanes.inner},
      [](int64_t) { return 0; }, offsets));
  if (context.output(0).size() == 0) return absl::OkStatus();
  const auto* from = context.input(0).data<std::string>();
  auto* to = context.output(0).mutable_data<std::string>();
  for (int64_t row = 0; row < lanes.outer; ++row) {
    for (int64_t i = 0; i < count; ++i) {
      to = std::copy_n(from + offsets[i], lanes.inner, to);
    }
    from += lanes.length * lanes.inner;
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> CreateGather(const GatherOp& op,
                                    const KernelRequest& request) {
  const auto run =
      request.type(0) == DataType::kString ? RunStringGather : RunGather;
  return Kernel{.prepare = [&op, run](const PrepareContext& context)
                    -> absl::StatusOr<Step> {
    const int axis = AxisIndex(op.axis, context.rank(0));
    return Step{
        .run = [run, lanes = AxisLanes::Of(context.shape(0), axis, axis + 1)](
                   RunContext& context) { return run(lanes, context); },
        .scratch_bytes = context.input(1).size() * sizeof(int64_t)};
  }};
}

}  // namespace

void AddIndexingKernels(KernelTable& table) {
  table.Add(CreateGather);
  table.Add(CreateGatherElements);
  table.Add(CreateGatherND);
  table.Add(CreateScatterElements);
  table.Add(CreateScatterND);
}

}  // namespace ortolan::onednn
