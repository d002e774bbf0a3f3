// What a generated library says about its kernels, and how they are called.
//
// The system's compiler reads this header for every library, and nothing in
// this folder may need the C++ standard library at run time.

#ifndef ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_ABI_H_
#define ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_ABI_H_

#include <stddef.h>
#include <stdint.h>

namespace ortolan::script {

// The front end refuses a kernel beyond these.
inline constexpr int kMaxParameters = 64;
inline constexpr int kMaxSizes = 64;
inline constexpr int kMaxBufferRank = 16;
// The proofs that remove bounds checks rely on this.
inline constexpr int64_t kMaxSize = int64_t{1} << 48;

enum class Fault : uint8_t {
  kNone,
  kType,
  kShape,
  kIndex,
  kDivision,
  kAssertion,
  kMemory
};

// One call of a kernel. It keeps the first error, from any thread.
struct Call {
  using Task = void (*)(void* data, size_t index);

  // Always returns false.
  __attribute__((cold, noinline, format(printf, 3, 4))) bool Fail(
      Fault kind, const char* format, ...) {
    if (__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED)) return false;
    fault = kind;
    __builtin_va_list values;
    __builtin_va_start(values, format);
    __builtin_vsnprintf(message, sizeof(message), format, values);
    __builtin_va_end(values);
    return false;
  }

  // Runs `task` for each index below `count`, and returns when all are done.
  void (*parallel_for)(Call& call, Task task, size_t count,
                       void* data) = nullptr;
  bool failed = false;
  Fault fault = Fault::kNone;
  char message[400];
};

struct Parameter {
  const char* name;
  // Such as "float32 (n, 3)", for messages.
  const char* declaration;
  // As ONNX numbers them.
  int type;
  int element_size;
  // A scalar parameter has rank 0.
  int rank;
  bool written;
  // Whether the kernel is known to set each element and to read none.
  bool overwritten;
};

// Where a symbolic size gets its value: an input if any has it.
struct SizeSource {
  const char* name;
  int parameter;
  // Negative for the value of a scalar parameter.
  int axis;
};

struct Kernel {
  const char* name;
  const Parameter* parameters;
  int parameter_count;
  const SizeSource* sizes;
  int size_count;
  // Writes each parameter's dimensions, one after the other.
  void (*dimensions)(const int64_t* sizes, int64_t* dimensions);
  // A written buffer overlaps no other. Returns false after Call::Fail.
  bool (*run)(Call& call, void* const* data, const int64_t* sizes);
};

struct Library {
  const char* domain;
  const Kernel* kernels;
  int kernel_count;
};

}  // namespace ortolan::script

#endif  // ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_KERNEL_ABI_H_
