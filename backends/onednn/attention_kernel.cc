// Attention a block of queries at a time, so that the scores stay in the cache.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/onednn/attention.h"
#include "backends/onednn/bfloat16.h"
#include "backends/onednn/blocking.h"
#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/rows.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// No score outweighs a mask this low, so its key's probability is exactly zero.
constexpr float kMaskedOut = -1e30f;
constexpr int64_t kScoreFloats = 24 << 10;
constexpr int64_t kLineFloats = 16;

class Attention {
 public:
  Attention(const FusedAttentionOp& op, AttentionProblem problem, int threads,
            Precision precision)
      : op_(op), p_(std::move(problem)), heads_(NumElements(p_.batch)) {
    threads_ = UsefulThreads(flops() * (p_.queries < 4 ? 2 : 1), threads);
    // A single query would not repay the packing.
    const auto plain = [](const AttentionOperand& matrix) {
      return matrix.column_stride == 1;
    };
    packs_ = p_.queries > 1 || !plain(p_.v) ||
             !(plain(p_.k) || p_.k.row_stride == 1);
    // Pairs of keys could not start where a window does.
    narrows_ = precision == Precision::kBfloat16 && MultipliesBfloat16() &&
               p_.queries > 4 * TileRows() && op.core.window <= 0 &&
               p_.head_size > 0;
    score_stride_ = RoundUp(p_.keys, kLineFloats) + kLineFloats;
    const int64_t most_rows =
        std::clamp<int64_t>(kScoreFloats / score_stride_ / TileRows(), 4, 12) *
        TileRows();
    blocks_ = CeilDiv(p_.queries, most_rows);
    if (heads_ % threads_ != 0 && heads_ < 4 * threads_)
      blocks_ = std::min(RoundUp(blocks_, threads_), p_.queries);
    block_rows_ = CeilDiv(p_.queries, blocks_);
  }

  double flops() const {
    return 2.0 * heads_ * p_.queries * p_.keys * (p_.head_size + p_.value_size);
  }
  size_t thread_scratch_bytes() const {
    size_t floats = 0;
    Carve([&](int64_t count) {
      floats += count;
      return nullptr;
    });
    return floats * sizeof(float);
  }

  void Run(const RunContext& context) const {
    float scale = p_.scale;
    for (int i = FusedAttentionOp::kFirstFactor; i < context.num_inputs(); ++i)
      scale *= *context.input(i).data<float>();
    absl::InlinedVector<Head, 4> heads(threads_);
    ParallelFor(threads_, heads_ * blocks_, [&](int64_t task, int thread) {
      float* next = context.thread_scratch<float>(thread);
      const Buffers buffers = Carve(
          [&](int64_t count) { return std::exchange(next, next + count); });
      Head& head = heads[thread];
      if (head.index != task / blocks_)
        Enter(context, task / blocks_, buffers, head);
      RunBlock(head, SplitEvenly(p_.queries, blocks_, task % blocks_), scale,
               buffers);
    });
  }

 private:
  struct Buffers {
    float* keys;
    float* values;
    float* scores;
    float* mask_row;
    float* queries;
    float* results;
    float* factors;
  };

  // The matrices that a thread is working on.
  struct alignas(64) Head {
    int64_t index = -1;
    MatrixView q;
    MatrixView k;
    MatrixView v;
    MatrixView mask;
    float* output = nullptr;
    int64_t offset = 0;
    // The keys that some query of the head sees, which are those packed.
    int64_t keys = 0;
    // The keys from here on, and their values, are known to be finite.
    int64_t finite_from = 0;
  };

  template <typename Take>
  Buffers Carve(Take take) const {
    const auto lines = [&](int64_t count) -> float* {
      return take(RoundUp(count, kLineFloats));
    };
    return {lines(packs_ ? PanelsSize(p_.head_size, p_.keys) : 0),
            lines(packs_ ? PanelsSize(p_.keys, p_.value_size) : 0),
            lines(block_rows_ * score_stride_),
            lines(p_.keys),
            lines(block_rows_ * p_.head_size),
            lines(block_rows_ * p_.value_size),
            lines(block_rows_)};
  }

  void Enter(const RunContext& context, int64_t index, const Buffers& buffers,
             Head& head) const {
    Shape position(p_.batch.size());
    int64_t rest = index;
    for (size_t axis = position.size(); axis-- > 0; rest /= p_.batch[axis])
      position[axis] = rest % p_.batch[axis];
    const auto matrix = [&](int input,
                            const AttentionOperand& operand) -> MatrixView {
      if (!context.has_input(input)) return {};
      return {context.input(input).data<float>() +
                  OffsetOf(position, operand.batch_strides),
              operand.row_stride, operand.column_stride};
    };
    const Head previous = head;
    head = {.index = index,
            .q = matrix(0, p_.q),
            .k = matrix(1, p_.k),
            .v = matrix(2, p_.v),
            .mask = matrix(3, p_.mask),
            .output = context.output(0).mutable_data<float>() +
                      OffsetOf(position, p_.output.batch_strides),
            .offset =
                context.has_input(4)
                    ? ScaledDotProductAttentionOp::Offset(context, position[0])
                    : 0};
    head.keys = head.finite_from =
        op_.core.VisibleKeys(head.offset + p_.queries - 1, p_.keys).end;
    if (!packs_ ||
        (previous.index >= 0 && previous.k.data == head.k.data &&
         previous.v.data == head.v.data && previous.keys == head.keys))
      return;
    const Panels keys =
        PackPanels({head.k.data, head.k.column_stride, head.k.row_stride},
                   p_.head_size, head.keys, buffers.keys);
    const Panels values =
        PackPanels(head.v, head.keys, p_.value_size, buffers.values);
    if (!narrows_) return;
    NarrowPanels(keys, buffers.keys);
    NarrowPanels(values, buffers.values);
  }

  // How many leading keys the rows need. A masked key may be left out only if
  // it is finite, since NaN and infinity would show through the mask.
  int64_t KeysNeeded(Head& head, IndexRange rows) const {
    const int64_t visible =
        op_.core.VisibleKeys(head.offset + rows.end - 1, p_.keys).end;
    if (head.mask.column_stride != 1 || head.mask.data == nullptr ||
        head.k.column_stride != 1 || head.v.column_stride != 1)
      return visible;
    int64_t needed = 0;
    for (int64_t row = rows.end; row-- > rows.begin && needed < visible;) {
      const float* mask = head.mask.data + row * head.mask.row_stride;
      const IndexRange seen = op_.core.VisibleKeys(head.offset + row, p_.keys);
      int64_t end = seen.end;
      while (end > seen.begin && mask[end - 1] <= kMaskedOut) --end;
      // Where every key is masked, they all count.
      needed = std::max(needed,
                        end > seen.begin && !(mask[end - 1] <= kMaskedOut / 2)
                            ? end
                            : seen.end);
      if (head.mask.row_stride == 0 && !op_.core.causal) break;
    }
    for (int64_t& key = head.finite_from; key > needed; --key) {
      if (!AllFinite(head.k.data + (key - 1) * head.k.row_stride,
                     p_.head_size) ||
          !AllFinite(head.v.data + (key - 1) * head.v.row_stride,
                     p_.value_size))
        return visible;
    }
    return needed;
  }

  void RunBlock(Head& head, IndexRange rows, float scale,
                const Buffers& buffers) const {
    const int64_t keys = KeysNeeded(head, rows);
    MatrixView q = {head.q.data + rows.begin * head.q.row_stride,
                    head.q.row_stride, head.q.column_stride};
    if (q.column_stride != 1) {
      for (int64_t i = 0; i < rows.size() * p_.head_size; ++i)
        buffers.queries[i] = q.data[i / p_.head_size * q.row_stride +
                                    i % p_.head_size * q.column_stride];
      q = {buffers.queries, p_.head_size};
    }
    // Keys before the window are never read.
    const int64_t first =
        op_.core.VisibleKeys(head.offset + rows.begin, p_.keys).begin;
    if (packs_) {
      MultiplyBlock({.a = q.data,
                     .a_stride = q.row_stride,
                     .b = {buffers.keys, p_.head_size, head.keys, narrows_},
                     .c = buffers.scores,
                     .c_stride = score_stride_},
                    {0, rows.size()}, {first - first % PanelWidth(), keys});
    } else {
      MultiplyVector(q.data,
                     {head.k.data + first * head.k.row_stride,
                      head.k.column_stride, head.k.row_stride},
                     p_.head_size, keys - first, buffers.scores + first);
    }

    for (int64_t i = 0; i < rows.size(); ++i)
      buffers.factors[i] =
          Weigh(head, rows.begin + i, {first, keys}, scale,
                buffers.scores + i * score_stride_, buffers.mask_row);

    if (packs_) {
      for (int64_t column = 0; column < p_.value_size; column += PanelWidth()) {
        const Panels panel = {
            buffers.values + column * CeilDiv(head.keys, narrows_ ? 2 : 1) +
                first * PanelWidth(),
            keys - first, std::min(PanelWidth(), p_.value_size - column),
            narrows_ && keys > 0};
        Multiply({.a = buffers.scores + first,
                  .a_stride = score_stride_,
                  .rows = rows.size(),
                  .b = panel,
                  .c = buffers.results + column,
                  .c_stride = p_.value_size});
      }
    } else {
      MultiplyVector(
          buffers.scores + first,
          {head.v.data + first * head.v.row_stride, head.v.row_stride, 1},
          keys - first, p_.value_size, buffers.results);
    }
    for (int64_t i = 0; i < rows.size(); ++i) {
      float* to = head.output + (rows.begin + i) * p_.output.row_stride;
      const float* result = buffers.results + i * p_.value_size;
      if (p_.output.column_stride == 1) {
        ScaleRow(result, buffers.factors[i], 0, p_.value_size, to);
        continue;
      }
      for (int64_t j = 0; j < p_.value_size; ++j)
        to[j * p_.output.column_stride] = result[j] * buffers.factors[i];
    }
  }

  // Turns one query's scores over `keys` into weights, and returns the factor
  // that makes them sum to one.
  float Weigh(const Head& head, int64_t row, IndexRange keys, float scale,
              float* scores, float* mask_row) const {
    const ScaledDotProductAttentionOp& core = op_.core;
    IndexRange seen = core.VisibleKeys(head.offset + row, p_.keys);
    seen = {std::min(seen.begin, keys.end), std::min(seen.end, keys.end)};
    std::fill(scores + keys.begin, scores + seen.begin, 0.0f);
    std::fill(scores + seen.end, scores + keys.end, 0.0f);
    if (seen.size() == 0)
      return core.zero_masked_rows || op_.from_products
                 ? 0
                 : std::numeric_limits<float>::quiet_NaN();

    scores += seen.begin;
    const float* mask = head.mask.data != nullptr
                            ? head.mask.data + row * head.mask.row_stride +
                                  seen.begin * head.mask.column_stride
                            : nullptr;
    if (mask != nullptr && head.mask.column_stride == 0)
      mask = std::fill_n(mask_row, seen.size(), *mask) - seen.size();
    if (core.softcap > 0) {
      for (int64_t i = 0; i < seen.size(); ++i)
        scores[i] = std::tanh(scores[i] * scale / core.softcap);
      scale = core.softcap;
    }
    // Exponentiate overwrites the scores, and its maximum may lose a NaN.
    const auto all_masked = [&] {
      for (int64_t i = 0; i < seen.size(); ++i) {
        if (scores[i] * scale + (mask != nullptr ? mask[i] : 0) != -kInfinity)
          return false;
      }
      return true;
    };
    if (!core.zero_masked_rows || !all_masked()) {
      const float sum =
          Exponentiate(scores, scale, mask, seen.size(), scores).sum;
      if (!op_.zero_nan_rows || !std::isnan(sum)) return 1 / sum;
    }
    std::fill_n(scores, seen.size(), 0.0f);
    return 0;
  }

  const FusedAttentionOp& op_;
  AttentionProblem p_;
  int64_t heads_;
  int threads_;
  bool packs_;
  bool narrows_;
  int64_t score_stride_;
  int64_t blocks_;
  int64_t block_rows_;
};

absl::StatusOr<Kernel> CreateAttention(const FusedAttentionOp& op,
                                       const KernelRequest& request) {
  return Kernel{
      .prepare = [&op, precision = request.options().precision](
                     const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(AttentionProblem problem,
                              AttentionProblem::Of(op, context));
        const Attention attention(op, std::move(problem), context.threads(),
                                  precision);
        return Step{.run =
                        [attention](RunContext& context) {
                          attention.Run(context);
                          return absl::OkStatus();
                        },
                    .thread_scratch_bytes = attention.thread_scratch_bytes(),
                    .flops = attention.flops()};
      }};
}

}  // namespace

void AddAttentionKernels(KernelTable& table) { table.Add(CreateAttention); }

}  // namespace ortolan::onednn
