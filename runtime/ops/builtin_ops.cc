#include "runtime/ops/builtin_ops.h"

#include "runtime/ops/attention_expansions.h"
#include "runtime/ops/attention_parts.h"
#include "runtime/ops/binding.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/containers.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/detection.h"
#include "runtime/ops/einsum.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/fused_expansions.h"
#include "runtime/ops/generator.h"
#include "runtime/ops/grid.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/loops.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalization.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/products.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduction.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/signal.h"
#include "runtime/ops/softmax.h"

namespace ortolan {
namespace {

const OpRegistry* NewRegistry() {
  auto* registry = new OpRegistry;
  RegisterBindingOps(*registry);
  RegisterCastOps(*registry);
  RegisterContainerOps(*registry);
  RegisterElementwiseOps(*registry);
  RegisterGeneratorOps(*registry);
  RegisterIndexingOps(*registry);
  RegisterMovementOps(*registry);
  RegisterReductionOps(*registry);
  RegisterShapeOps(*registry);
  RegisterConvolutionOps(*registry);
  RegisterNormalizationOps(*registry);
  RegisterPoolingOps(*registry);
  RegisterProductOps(*registry);
  RegisterResizeOps(*registry);
  RegisterSoftmaxOps(*registry);
  RegisterRecurrentOps(*registry);
  RegisterControlFlowOps(*registry);
  RegisterLoopOps(*registry);
  RegisterAttentionPartOps(*registry);
  RegisterAttentionOps(*registry);
  RegisterFusedOps(*registry);
  RegisterEinsumOps(*registry);
  RegisterSignalOps(*registry);
  RegisterGridOps(*registry);
  RegisterDetectionOps(*registry);
  return registry;
}

}  // namespace

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = NewRegistry();
  return *registry;
}

}  // namespace ortolan
