#include "runtime/ops/attention_parts.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/common/families.h"

namespace ortolan::common {
namespace {

// [batch, rows, columns, size] -> [batch, columns, rows, size], or a plain copy
// if the ranks are equal.
void SwapMiddleAxes(int64_t rows, int64_t columns, int64_t size,
                    const RunContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.output(0);
  if (x.rank() == y.rank()) return CopyElements(x, 0, y, 0, x.size());
  const size_t bytes = size * ElementSize(x.type());
  context.ParallelRanges(
      x.dim(0) * columns, rows * size, [&](IndexRange range, int /*thread*/) {
        for (int64_t i = range.begin; i < range.end; ++i) {
          const std::byte* from =
              x.data() + (i / columns * rows * columns + i % columns) * bytes;
          for (int64_t row = 0; row < rows; ++row)
            std::memcpy(y.mutable_data() + (i * rows + row) * bytes,
                        from + row * columns * bytes, bytes);
        }
      });
}

absl::Status RunSplitHeads(const SplitHeadsOp& /*op*/, RunContext& context) {
  const Shape& shape = context.output(0).shape();
  SwapMiddleAxes(shape[2], shape[1], shape[3], context);
  return absl::OkStatus();
}

absl::Status RunMergeHeads(const MergeHeadsOp& /*op*/, RunContext& context) {
  const Shape& shape = context.shape(0);
  SwapMiddleAxes(shape[1], shape[2], shape[3], context);
  return absl::OkStatus();
}

absl::Status RunPaddingMask(const PaddingMaskOp& op, RunContext& context) {
  const absl::Span<const int32_t> mask = context.input(0).span<int32_t>();
  float* y = context.output(0).mutable_data<float>();
  if (context.rank(0) > 1) {
    for (int32_t value : mask) *y++ = value > 0 ? 0 : op.masked_value;
    return absl::OkStatus();
  }
  const int64_t batch = context.output(0).dim(0);
  for (int64_t sample = 0; sample < batch; ++sample) {
    const int64_t begin = std::ssize(mask) > batch ? mask[batch + sample] : 0;
    for (int64_t key = 0; key < context.output(0).dim(3); ++key)
      *y++ = key >= begin && key < mask[sample] ? 0 : op.masked_value;
  }
  return absl::OkStatus();
}

absl::Status RunAppendToCache(const AppendToCacheOp& /*op*/,
                              RunContext& context) {
  const Tensor& update = context.input(1);
  const Tensor& present = context.output(0);
  const absl::Span<const int64_t> lengths = context.input(2).span<int64_t>();
  const int64_t past_size = context.has_input(0) ? context.shape(0)[2] : 0;
  const int64_t added = update.dim(2);
  const int64_t capacity = present.dim(2);
  for (int64_t length : lengths) {
    if (length < 0 || length > past_size || length + added > capacity) {
      return Invalid("seqlens_k puts ", added, " new positions after ", length,
                     ", but the past holds ", past_size, " and the present ",
                     capacity);
    }
  }
  const int64_t size = present.dim(3);
  const size_t row_bytes = size * ElementSize(present.type());
  const bool in_place =
      context.has_input(0) && context.input(0).data() == present.data();
  context.ParallelRanges(
      present.dim(0) * present.dim(1), (in_place ? added : capacity) * size,
      [&](IndexRange heads, int /*thread*/) {
        for (int64_t head = heads.begin; head < heads.end; ++head) {
          const int64_t length = lengths[head / present.dim(1)];
          CopyElements(update, head * added * size, present,
                       (head * capacity + length) * size, added * size);
          if (in_place) continue;
          if (length > 0)
            CopyElements(context.input(0), head * past_size * size, present,
                         head * capacity * size, length * size);
          std::memset(present.mutable_data() +
                          (head * capacity + length + added) * row_bytes,
                      0, (capacity - length - added) * row_bytes);
        }
      });
  return absl::OkStatus();
}

// Pair i is elements i * kStep and i * kStep + `gap`.
template <int kStep>
void Rotate(const float* __restrict x, const float* cosines, const float* sines,
            int64_t pairs, int64_t gap, float* __restrict y) {
  for (int64_t i = 0; i < pairs; ++i) {
    const float a = x[i * kStep];
    const float b = x[i * kStep + gap];
    y[i * kStep] = a * cosines[i] - b * sines[i];
    y[i * kStep + gap] = b * cosines[i] + a * sines[i];
  }
}

// The row of the tables for one token, unchecked.
int64_t TableRow(const Operands& operands, int64_t sample, int64_t token,
                 int64_t sequence) {
  if (!operands.has_input(3))
    return (operands.shape(1)[0] == 1 ? 0 : sample) * sequence + token;
  const Tensor& positions = operands.input(3);
  if (positions.rank() == 2)
    return positions.data<
        int64_t>()[(positions.dim(0) == 1 ? 0 : sample) * sequence + token];
  return SaturatingAdd(
      positions.data<int64_t>()[positions.size() == 1 ? 0 : sample], token);
}

absl::Status RunRotaryEmbedding(const RotaryEmbeddingOp& op,
                                RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const RotaryEmbeddingOp::Geometry g,
                        op.Measure(context));
  for (int64_t i = 0; i < g.batch * g.sequence && context.has_input(3); ++i) {
    const int64_t row =
        TableRow(context, i / g.sequence, i % g.sequence, g.sequence);
    if (row < 0 || row >= context.shape(1)[0])
      return Invalid("position ", row, " lies outside the ",
                     context.shape(1)[0], " rows of cos_cache");
  }
  const bool heads_first = context.rank(0) == 4;
  context.ParallelRanges(
      g.batch * g.sequence, 2 * g.heads * g.head_size,
      [&](IndexRange tokens, int /*thread*/) {
        for (int64_t i = tokens.begin; i < tokens.end; ++i) {
          const int64_t sample = i / g.sequence;
          const int64_t token = i % g.sequence;
          const int64_t row = TableRow(context, sample, token, g.sequence) *
                              context.shape(1).back();
          const float* cosines = context.input(1).data<float>() + row;
          const float* sines = context.input(2).data<float>() + row;
          for (int64_t head = 0; head < g.heads; ++head) {
            const int64_t offset =
                (heads_first ? (sample * g.heads + head) * g.sequence + token
                             : i * g.heads + head) *
                g.head_size;
            const float* x = context.input(0).data<float>() + offset;
            float* y = context.output(0).mutable_data<float>() + offset;
            if (op.interleaved) {
              Rotate<2>(x, cosines, sines, g.pairs, 1, y);
            } else {
              Rotate<1>(x, cosines, sines, g.pairs, g.pairs, y);
            }
            std::copy(x + 2 * g.pairs, x + g.head_size, y + 2 * g.pairs);
          }
        }
      });
  return absl::OkStatus();
}

void AddScaled(float factor, const float* x, int64_t count, float* y) {
  for (int64_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

// Steps one key head of one sample through the sequence. `change` has room for
// a value.
void RunLinearHead(const LinearAttentionOp& op, int64_t sample, int64_t head,
                   float* change, const RunContext& context) {
  const int64_t steps = context.shape(0)[1];
  const int64_t key_size = context.output(1).dim(2);
  const int64_t value_size = context.output(1).dim(3);
  const int64_t group = op.heads / op.key_heads;
  const float scale =
      op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<float>(key_size));
  const int64_t state_offset =
      (sample * op.key_heads + head) * key_size * value_size;
  float* state = context.output(1).mutable_data<float>() + state_offset;
  if (context.has_input(3)) {
    std::copy_n(context.input(3).data<float>() + state_offset,
                key_size * value_size, state);
  } else {
    std::fill_n(state, key_size * value_size, 0);
  }
  for (int64_t token = sample * steps; token < (sample + 1) * steps; ++token) {
    const int64_t row = token * op.key_heads + head;
    const float* key = context.input(1).data<float>() + row * key_size;
    for (int64_t i = 0; i < key_size && context.has_input(4); ++i) {
      const float decay = std::exp(
          context.input(4).data<float>()[context.shape(4)[2] == op.key_heads
                                             ? row
                                             : row * key_size + i]);
      for (int64_t j = 0; j < value_size; ++j)
        state[i * value_size + j] *= decay;
    }
    std::copy_n(context.input(2).data<float>() + row * value_size, value_size,
                change);
    float rate = 1;
    if (context.has_input(5)) {
      rate = context.input(5)
                 .data<float>()[context.shape(5)[2] == 1 ? token : row];
      for (int64_t i = 0; i < key_size; ++i)
        AddScaled(-key[i], state + i * value_size, value_size, change);
    }
    for (int64_t i = 0; i < key_size; ++i)
      AddScaled(rate * key[i], change, value_size, state + i * value_size);
    for (int64_t query = row * group; query < (row + 1) * group; ++query) {
      const float* q = context.input(0).data<float>() + query * key_size;
      float* y = context.output(0).mutable_data<float>() + query * value_size;
      std::fill_n(y, value_size, 0);
      for (int64_t i = 0; i < key_size; ++i)
        AddScaled(scale * q[i], state + i * value_size, value_size, y);
    }
  }
}

absl::StatusOr<Kernel> CreateLinearAttention(const LinearAttentionOp& op,
                                             const KernelRequest& /*request*/) {
  auto run = [&op](RunContext& context) {
    context.ParallelFor(
        context.shape(0)[0] * op.key_heads, [&](int64_t task, int thread) {
          RunLinearHead(op, task / op.key_heads, task % op.key_heads,
                        context.thread_scratch<float>(thread), context);
        });
    return absl::OkStatus();
  };
  return Kernel{.prepare = [run](const PrepareContext& context) {
    return Step{
        .run = run,
        .thread_scratch_bytes = context.output(1).dim(3) * sizeof(float)};
  }};
}

}  // namespace

void AddAttentionPartKernels(KernelTable& table) {
  table.Add(RunSplitHeads);
  table.Add(RunMergeHeads);
  table.Add(RunPaddingMask);
  table.Add(RunAppendToCache);
  table.Add(RunRotaryEmbedding);
  table.Add(CreateLinearAttention);
}

}  // namespace ortolan::common
