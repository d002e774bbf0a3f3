// Checks a call against a kernel's signature, for Python and for custom
// operators alike.

#ifndef ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_SIGNATURE_H_
#define ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_SIGNATURE_H_

#include <cstdint>

#include "python/ortolan/script/native/kernel_abi.h"

namespace ortolan::script {

// One for each parameter. The caller has checked the element types.
struct Arguments {
  void* data[kMaxParameters];
  int rank[kMaxParameters];
  int64_t shape[kMaxParameters][kMaxBufferRank];
  int64_t sizes[kMaxSizes];
};

enum class Outputs : uint8_t {
  kGiven,
  // Their shapes are to be filled in. The caller has set each size that no
  // input has.
  kToBeMade,
};

// Binds the symbolic sizes and checks every shape. Returns false after
// Call::Fail.
bool BindSizes(const Kernel& kernel, Outputs outputs, Arguments& arguments,
               Call& call);

// The bytes of one argument, after BindSizes.
size_t ByteSize(const Kernel& kernel, const Arguments& arguments,
                int parameter);

// Named as the variants of a library are.
enum class InstructionSet : uint8_t { kBaseline, kAvx2, kAvx512 };

InstructionSet BestInstructionSet();

}  // namespace ortolan::script

#endif  // ORTOLAN_PYTHON_ORTOLAN_SCRIPT_NATIVE_SIGNATURE_H_
