#include "python/ortolan/script/native/signature.h"

#include <cinttypes>
#include <cstdint>

namespace ortolan::script {
namespace {

// The front end lets only int32 and int64 scalars be sizes.
int64_t ReadScalar(const Parameter& parameter, const void* data) {
  return parameter.element_size == sizeof(int32_t)
             ? *static_cast<const int32_t*>(data)
             : *static_cast<const int64_t*>(data);
}

bool CheckElementCount(const Parameter& parameter, const int64_t* shape,
                       Call& call) {
  int64_t count = 1;
  for (int axis = 0; axis < parameter.rank; ++axis) {
    if (shape[axis] == 0) continue;
    if (shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis], &count) ||
        count > kMaxSize) {
      return call.Fail(
          Fault::kShape, "\"%s\" is %s, and axis %d cannot be %" PRId64,
          parameter.name, parameter.declaration, axis, shape[axis]);
    }
  }
  return true;
}

}  // namespace

bool BindSizes(const Kernel& kernel, Outputs outputs, Arguments& arguments,
               Call& call) {
  const auto is_given = [&](int i) {
    return outputs == Outputs::kGiven || !kernel.parameters[i].written;
  };
  for (int i = 0; i < kernel.parameter_count; ++i) {
    const Parameter& parameter = kernel.parameters[i];
    if (is_given(i) && arguments.rank[i] != parameter.rank) {
      return call.Fail(
          Fault::kShape, "\"%s\" must be %s, but its shape has rank %d",
          parameter.name, parameter.declaration, arguments.rank[i]);
    }
  }

  for (int i = 0; i < kernel.size_count; ++i) {
    const auto& [name, parameter, axis] = kernel.sizes[i];
    int64_t& size = arguments.sizes[i];
    if (is_given(parameter)) {
      size = axis < 0 ? ReadScalar(kernel.parameters[parameter],
                                   arguments.data[parameter])
                      : arguments.shape[parameter][axis];
    }
    if (size < 0 || size > kMaxSize)
      return call.Fail(Fault::kShape, "size \"%s\" cannot be %" PRId64, name,
                       size);
  }

  int64_t dimensions[kMaxParameters * kMaxBufferRank];
  kernel.dimensions(arguments.sizes, dimensions);
  const int64_t* expected = dimensions;
  for (int i = 0; i < kernel.parameter_count; ++i) {
    const Parameter& parameter = kernel.parameters[i];
    int64_t* shape = arguments.shape[i];
    for (int axis = 0; axis < parameter.rank; ++axis, ++expected) {
      if (!is_given(i)) shape[axis] = *expected;
      if (shape[axis] != *expected) {
        return call.Fail(
            Fault::kShape,
            "\"%s\" is %s, so axis %d of its shape must be %" PRId64
            ", but is %" PRId64,
            parameter.name, parameter.declaration, axis, *expected,
            shape[axis]);
      }
    }
    if (!CheckElementCount(parameter, shape, call)) return false;
  }
  return true;
}

size_t ByteSize(const Kernel& kernel, const Arguments& arguments,
                int parameter) {
  size_t bytes = kernel.parameters[parameter].element_size;
  for (int axis = 0; axis < kernel.parameters[parameter].rank; ++axis)
    bytes *= arguments.shape[parameter][axis];
  return bytes;
}

InstructionSet BestInstructionSet() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return InstructionSet::kBaseline;
  const bool avx512 =
      __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return avx512 ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
}

}  // namespace ortolan::script
