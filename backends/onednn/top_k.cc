#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/onednn/families.h"
#include "backends/onednn/refusals.h"
#include "backends/onednn/rows.h"
#include "runtime/ops/arguments.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/lanes.h"

namespace ortolan::onednn {
namespace {

// Keeps the best elements seen so far, and skips whatever does not beat the
// k-th.
//
// A `Candidate` is an unsigned integer with the element's rank in its high half
// and its position in the low half, so that the smallest come first.
template <typename T, typename Candidate>
class Selector {
 public:
  static int64_t Capacity(int64_t length, int64_t k) {
    return std::min(length, 2 * k + 2 * kBlock);
  }

  static void Run(const T* x, int64_t length, int64_t stride, int64_t k,
                  bool largest, Candidate* buffer, T* values,
                  int64_t* indices) {
    (k <= kFew ? SelectFew : SelectMany)(x, length, stride, k, largest, buffer);
    for (int64_t i = 0; i < k; ++i) {
      indices[i * stride] = Position(buffer[i]);
      values[i * stride] = x[Position(buffer[i]) * stride];
    }
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  static constexpr int kHalf = 4 * sizeof(Candidate);
  static constexpr int64_t kBlock = 16;
  static constexpr int64_t kFew = 16;

  // Inserts each better element in order.
  static void SelectFew(const T* x, int64_t length, int64_t stride, int64_t k,
                        bool largest, Candidate* best) {
    const auto insert = [&](int64_t i, int64_t count) {
      Candidate candidate = Pack(x[i * stride], i, largest);
      for (int64_t j = 0; j < count; ++j) {
        const Candidate old = best[j];
        best[j] = candidate < old ? candidate : old;
        candidate = candidate < old ? old : candidate;
      }
      return candidate;
    };
    for (int64_t i = 0; i < k; ++i) best[i] = insert(i, i);
    T bar = x[Position(best[k - 1]) * stride];
    for (int64_t i = k; i < length; ++i) {
      // Early on, better elements are too frequent to search for.
      if (i > kBlock * k) {
        i = NextThatMayBeat(x, {i, length}, stride, bar, largest);
        if (i == length) return;
      } else if (largest ? x[i * stride] <= bar : x[i * stride] >= bar) {
        continue;
      }
      insert(i, k);
      bar = x[Position(best[k - 1]) * stride];
    }
  }

  // Collects better elements, and drops all but k whenever the buffer fills.
  static void SelectMany(const T* x, int64_t length, int64_t stride, int64_t k,
                         bool largest, Candidate* buffer) {
    const int64_t capacity = Capacity(length, k);
    int64_t count = 0;
    for (; count < capacity; ++count)
      buffer[count] = Pack(x[count * stride], count, largest);
    for (int64_t i = capacity; i < length;) {
      std::nth_element(buffer, buffer + k - 1, buffer + count);
      count = k;
      const Candidate worst = buffer[k - 1];
      const T bar = x[Position(worst) * stride];
      for (; count < capacity && (i = NextThatMayBeat(x, {i, length}, stride,
                                                      bar, largest)) < length;
           ++i) {
        buffer[count] = Pack(x[i * stride], i, largest);
        count += buffer[count] < worst;
      }
    }
    std::nth_element(buffer, buffer + k - 1, buffer + count);
    std::sort(buffer, buffer + k);
  }

  static Candidate Pack(T value, int64_t position, bool largest) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
    Bits rank = std::bit_cast<Bits>(value) ^ kSign;
    if constexpr (std::is_floating_point_v<T>) {
      // Both zeros get one rank, and so do all NaNs.
      rank = (rank & kSign) != 0 ? rank : kSign - rank;
      if (std::isnan(value)) rank = ~Bits{0};
    }
    return Candidate{largest ? ~rank : rank} << kHalf | position;
  }

  static int64_t Position(Candidate candidate) {
    return static_cast<int64_t>(candidate << kHalf >> kHalf);
  }

  static bool AnyMayBeat(const T* x, T bar, bool largest) {
    int any = 0;
    if (largest) {
      for (int i = 0; i < kBlock; ++i) any |= !(x[i] <= bar);
    } else {
      for (int i = 0; i < kBlock; ++i) any |= !(x[i] >= bar);
    }
    return any != 0;
  }

  // The end of the range if there is none.
  static int64_t NextThatMayBeat(const T* x, IndexRange range, int64_t stride,
                                 T bar, bool largest) {
    int64_t i = range.begin;
    if (stride == 1) {
      if constexpr (std::is_same_v<T, float>)
        return i + FindBeyond(x + i, range.size(), bar, largest);
      while (i + kBlock <= range.end && !AnyMayBeat(x + i, bar, largest))
        i += kBlock;
    }
    while (i < range.end &&
           (largest ? x[i * stride] <= bar : x[i * stride] >= bar))
      ++i;
    return i;
  }
};

template <typename T, typename Candidate>
Step TopKStep(const AxisLanes& from, const AxisLanes& to, bool largest) {
  return {
      .run =
          [=](RunContext& context) {
            context.ParallelRanges(
                from.count(), from.length + 64 * to.length,
                [&](IndexRange range, int thread) {
                  for (int64_t lane = range.begin; lane < range.end; ++lane) {
                    Selector<T, Candidate>::Run(
                        context.input(0).data<T>() + from.Start(lane),
                        from.length, from.inner, to.length, largest,
                        context.thread_scratch<Candidate>(thread),
                        context.output(0).mutable_data<T>() + to.Start(lane),
                        context.output(1).mutable_data<int64_t>() +
                            to.Start(lane));
                  }
                });
            return absl::OkStatus();
          },
      .thread_scratch_bytes =
          Selector<T, Candidate>::Capacity(from.length, to.length) *
          sizeof(Candidate)};
}

template <typename T>
Kernel TopKKernel(const TopKOp& op) {
  return {
      .prepare = [&op](const PrepareContext& context) -> absl::StatusOr<Step> {
        const int axis = AxisIndex(op.axis, context.rank(0));
        const AxisLanes from = AxisLanes::Of(context.shape(0), axis, axis + 1);
        const AxisLanes to =
            AxisLanes::Of(context.output(0).shape(), axis, axis + 1);
        if constexpr (sizeof(T) == 4) {
          if (from.length <= std::numeric_limits<uint32_t>::max())
            return TopKStep<T, uint64_t>(from, to, op.largest);
        }
        return TopKStep<T, unsigned __int128>(from, to, op.largest);
      }};
}

absl::StatusOr<Kernel> CreateTopK(const TopKOp& op,
                                  const KernelRequest& request) {
  switch (request.type(0)) {
    case DataType::kFloat:
      return TopKKernel<float>(op);
    case DataType::kDouble:
      return TopKKernel<double>(op);
    case DataType::kInt32:
      return TopKKernel<int32_t>(op);
    case DataType::kInt64:
      return TopKKernel<int64_t>(op);
    default:
      return NoKernelFor(request.type(0));
  }
}

}  // namespace

void AddTopKKernels(KernelTable& table) { table.Add(CreateTopK); }

}  // namespace ortolan::onednn
