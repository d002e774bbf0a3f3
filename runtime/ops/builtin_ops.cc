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
#include "runtime/ops/image_decoder.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/loops.h"
#include "runtime/ops/ml/features.h"
#include "runtime/ops/ml/linear_models.h"
#include "runtime/ops/ml/tree_ensemble.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalization.h"
#include "runtime/ops/pooling.h"
#include "runtime/ops/products.h"
#include "runtime/ops/quantized/block_weights.h"
#include "runtime/ops/quantized/expansions.h"
#include "runtime/ops/quantized/integer_products.h"
#include "runtime/ops/quantized/lstm.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduction.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/shape.h"
#include "runtime/ops/signal.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/text.h"

namespace ortolan {
namespace {

const OpRegistry* NewRegistry() {
  auto* registry = new OpRegistry;
  RegisterAttentionOps(*registry);
  RegisterAttentionPartOps(*registry);
  RegisterBindingOps(*registry);
  RegisterBlockWeightOps(*registry);
  RegisterCastOps(*registry);
  RegisterContainerOps(*registry);
  RegisterControlFlowOps(*registry);
  RegisterConvolutionOps(*registry);
  RegisterDetectionOps(*registry);
  RegisterEinsumOps(*registry);
  RegisterElementwiseOps(*registry);
  RegisterFeatureOps(*registry);
  RegisterFusedOps(*registry);
  RegisterGeneratorOps(*registry);
  RegisterGridOps(*registry);
  RegisterImageDecoderOps(*registry);
  RegisterIndexingOps(*registry);
  RegisterIntegerProductOps(*registry);
  RegisterLinearModelOps(*registry);
  RegisterLoopOps(*registry);
  RegisterMovementOps(*registry);
  RegisterNormalizationOps(*registry);
  RegisterPoolingOps(*registry);
  RegisterProductOps(*registry);
  RegisterQuantizeOps(*registry);
  RegisterQuantizedExpansions(*registry);
  RegisterQuantizedLstmOps(*registry);
  RegisterRecurrentOps(*registry);
  RegisterReductionOps(*registry);
  RegisterResizeOps(*registry);
  RegisterShapeOps(*registry);
  RegisterSignalOps(*registry);
  RegisterSoftmaxOps(*registry);
  RegisterTextOps(*registry);
  RegisterTreeEnsembleOps(*registry);
  return registry;
}

}  // namespace

const OpRegistry& BuiltinOps() {
  static const OpRegistry* const registry = NewRegistry();
  return *registry;
}

}  // namespace ortolan
