#include "runtime/ops/einsum.h"

#include <vector>

#include "backends/reference/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

// T is double, or uint64_t for integers, which wrap.
template <typename T>
absl::Status Contract(const std::vector<EinsumAxis>& axes,
                      RunContext& context) {
  const std::vector<T> a = ReadAs<T>(context.input(0));
  const std::vector<T> b =
      context.has_input(1) ? ReadAs<T>(context.input(1)) : std::vector<T>{1};
  std::vector<T> y(context.output(0).size());
  Shape sizes;
  Shape a_strides;
  Shape b_strides;
  Shape y_strides;
  for (const EinsumAxis& axis : axes) {
    sizes.push_back(axis.size);
    a_strides.push_back(axis.input_strides[0]);
    b_strides.push_back(axis.input_strides[1]);
    y_strides.push_back(axis.output_stride);
  }
  // The last axis is the inner loop.
  const EinsumAxis inner = axes.empty() ? EinsumAxis() : axes.back();
  if (!axes.empty()) sizes.back() = 1;
  Shape index(sizes.size());
  for (bool more = !a.empty() && !b.empty(); more;
       more = NextIndex(sizes, index)) {
    ABSL_RETURN_IF_ERROR(context.CheckCancelled());
    const T* left = a.data() + OffsetOf(index, a_strides);
    const T* right = b.data() + OffsetOf(index, b_strides);
    T* sum = y.data() + OffsetOf(index, y_strides);
    for (int64_t i = 0; i < inner.size; ++i)
      sum[i * inner.output_stride] +=
          left[i * inner.input_strides[0]] * right[i * inner.input_strides[1]];
  }
  WriteFrom(y, context.output(0));
  return absl::OkStatus();
}

absl::Status RunEinsum(const EinsumOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<EinsumAxis> axes, op.Axes(context));
  return IsInteger(context.type(0)) ? Contract<uint64_t>(axes, context)
                                    : Contract<double>(axes, context);
}

}  // namespace

void AddEinsumKernels(KernelTable& table) { table.Add(RunEinsum); }

}  // namespace ortolan::reference
