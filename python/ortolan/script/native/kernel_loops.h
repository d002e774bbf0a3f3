// What the loops of generated kernels call.

#ifndef ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_LOOPS_H_
#define ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_LOOPS_H_

#include <stddef.h>
#include <stdint.h>

#include "kernel_abi.h"
#include "kernel_math.h"

namespace ortolan::script {

// The length of Python's range. `step` is not zero.
ORTOLAN_INLINE int64_t Trips(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? start >= stop : start <= stop) return 0;
  const uint64_t distance = step > 0 ? stop - start : start - stop;
  return static_cast<int64_t>(Min<uint64_t>(
      (distance - 1) / static_cast<uint64_t>(Abs(step)) + 1, INT64_MAX));
}

// Whether `trips` evenly spaced indices, from `first` and `second` on, all lie
// in [0, size).
ORTOLAN_INLINE bool AllInRange(int64_t first, int64_t second, int64_t trips,
                               int64_t size) {
  const __int128 last =
      first + static_cast<__int128>(second - first) * (trips - 1);
  return first >= 0 && first < size && last >= 0 && last < size;
}

// `site` says which index of which buffer it is.
__attribute__((cold, noinline, unused)) static bool FailIndex(Call& call,
                                                              const char* site,
                                                              int64_t index,
                                                              int64_t size) {
  return call.Fail(
      Fault::kIndex, "index %lld is out of range for size %lld, at %s",
      static_cast<long long>(index), static_cast<long long>(size), site);
}

#if defined(__AVX512F__)
inline constexpr int64_t kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int64_t kVectorBytes = 32;
#else
inline constexpr int64_t kVectorBytes = 16;
#endif

template <int64_t kCount, typename Body>
ORTOLAN_INLINE void Repeat(int64_t first, const Body& body) {
  // Unrolled first, it would not be vectorised as a loop.
#pragma GCC unroll 1
  for (int64_t lane = 0; lane < kCount; ++lane) body(first + lane);
}

// Calls `body(trip)` for [first, last), where repeating a trip does no harm. So
// vectors may overlap at both ends, and those between are stored aligned.
// `destination` is where the first trip stores, and `kNarrowest` the size of
// the smallest element that the body touches. With `kAnyOrder`, a long loop
// runs its two halves side by side, since two streams get more bandwidth than
// one, unless a vector is a whole cache line.
template <int kNarrowest, bool kUnroll, bool kAnyOrder, typename T,
          typename Body>
ORTOLAN_INLINE void Sweep(int64_t first, int64_t last, const T* destination,
                          const Body& body) {
  constexpr int64_t kWidth = kVectorBytes / kNarrowest;
  if (last - first < kWidth) {
    for (int64_t trip = first; trip < last; ++trip) body(trip);
    return;
  }
  const int64_t unaligned =
      -reinterpret_cast<uintptr_t>(destination) % kVectorBytes / sizeof(T);
  if (kUnroll && unaligned != 0 && last - first >= 8 * kWidth) {
    Repeat<kWidth>(first, body);
    first += unaligned;
  }
  constexpr int64_t kLongTrips = 8192;
  if (kUnroll && kAnyOrder && kVectorBytes < 64 && last - first >= kLongTrips) {
    // Never a whole number of pages, or the halves would compete for the same
    // cache sets.
    const int64_t half = ((last - first) / 2 - 256) / 1024 * 1024 + 256;
    for (const int64_t end = first + half; first < end; first += 2 * kWidth) {
      Repeat<kWidth>(first, body);
      Repeat<kWidth>(first + kWidth, body);
      Repeat<kWidth>(first + half, body);
      Repeat<kWidth>(first + half + kWidth, body);
    }
    first += half;
  }
  for (; kUnroll && last - first >= 4 * kWidth; first += 4 * kWidth) {
    Repeat<kWidth>(first, body);
    Repeat<kWidth>(first + kWidth, body);
    Repeat<kWidth>(first + 2 * kWidth, body);
    Repeat<kWidth>(first + 3 * kWidth, body);
  }
  for (; first < last; first += kWidth)
    Repeat<kWidth>(Min(first, last - kWidth), body);
}

template <typename T>
ORTOLAN_INLINE T Add(T a, T b) {
  return a + b;
}

// The partial results of a reduction.
template <typename T, int kCount>
struct Lanes {
  explicit Lanes(T initial) {
    for (T& value : values) value = initial;
  }

  template <T (*combine)(T, T), int kHalf = kCount / 2>
  __attribute__((always_inline)) T Fold() {
    if constexpr (kHalf == 0) {
      return values[0];
    } else {
      constexpr int kWidth =
          kHalf * sizeof(T) < kVectorBytes ? kHalf : kVectorBytes / sizeof(T);
      for (int first = 0; first < kHalf; first += kWidth) {
        Repeat<kWidth>(first, [this](int64_t i) __attribute__((always_inline)) {
          values[i] = combine(values[i], values[i + kHalf]);
        });
      }
      return Fold<combine, kHalf / 2>();
    }
  }

  alignas(64) T values[kCount];
};

// Calls `body(first, last)` on ranges that cover [0, trips), of at least
// `grain` iterations each.
template <typename Body>
static bool Parallel(Call& call, int64_t trips, int64_t grain,
                     const Body& body) {
  constexpr int64_t kMaxTasks = 128;
  struct Job {
    const Body& body;
    int64_t share;
    int64_t longer_tasks;
  };
  const int64_t tasks = Min(trips / grain, kMaxTasks);
  if (tasks <= 1) return body(0, trips);
  Job job = {body, trips / tasks, trips % tasks};
  const Call::Task task = [](void* data, size_t index) {
    const Job& job = *static_cast<Job*>(data);
    const auto start = [&](int64_t k) {
      return k * job.share + Min(k, job.longer_tasks);
    };
    job.body(start(index), start(index + 1));
  };
  call.parallel_for(call, task, tasks, &job);
  return !call.failed;
}

// The zeroed memory of a T.alloc_buffer.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { __builtin_free(data_); }

  // Null after Call::Fail. Call it once.
  template <size_t kRank>
  void* Allocate(Call& call, const char* name, size_t element_size,
                 const int64_t (&shape)[kRank]) {
    int64_t count = 1;
    for (const int64_t size : shape) {
      if (size < 0 ||
          __builtin_mul_overflow(count, Max<int64_t>(size, 1), &count) ||
          count > kMaxSize) {
        call.Fail(Fault::kShape, "buffer %s cannot have a dimension of %lld",
                  name, static_cast<long long>(size));
        return nullptr;
      }
    }
    data_ = __builtin_calloc(count, element_size);
    if (data_ == nullptr)
      call.Fail(Fault::kMemory, "no memory for the %lld elements of buffer %s",
                static_cast<long long>(count), name);
    return data_;
  }

 private:
  void* data_ = nullptr;
};

}  // namespace ortolan::script

#endif  // ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_LOOPS_H_
