#include "runtime/ops/builtin_ops.h"

#include "runtime/ops/binding.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/normalization.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/products.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/softmax.h"

namespace ortolan {
namespace {

const OpRegistry* NewRegistry() {
  auto* registry = new OpRegistry;
  RegisterBindingOps(*registry);
  RegisterConvolutionOps(*registry);
  RegisterNormalizationOps(*registry);
  RegisterPoolingOps(*registry);
  RegisterProductOps(*registry);
  RegisterResizeOps(*registry);
  RegisterSoftmaxOps(*registry);
  return registry;
}

}  // namespace

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = NewRegistry();
  return *registry;
}

}  // namespace ortolan
