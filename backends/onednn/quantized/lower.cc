#include "backends/onednn/quantized/lower.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/quantized/four_bit_weights.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/channel_order.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized/integer_products.h"
#include "runtime/ops/shape.h"
#include "runtime/passes/match.h"
#include "runtime/tensor/convert.h"

namespace ortolan::onednn {
namespace {

using enum IntegerProductOp::Input;

DataType TypeOf(const Graph& graph, ValueId value) {
  return graph.value(value).type.element;
}

// A QuantizeLinear or DequantizeLinear between floats and 8-bit integers, whose
// parameters are constant, and whose scales are positive and so near 1 that
// products of three stay finite.
struct Conversion {
  template <typename OpType>
  static std::optional<Conversion> Match(const Graph& graph, const Node* node,
                                         ValueId real, ValueId bytes) {
    const OpType* op = node->As<OpType>();
    const Tensor* scales = graph.constant(node->input(1));
    const Tensor* zeros = graph.constant(node->input(2));
    if (op == nullptr || scales == nullptr ||
        scales->type() != DataType::kFloat || scales->size() == 0)
      return std::nullopt;
    if (TypeOf(graph, real) != DataType::kFloat ||
        !IsByte(TypeOf(graph, bytes)))
      return std::nullopt;
    if (node->input(2) != kNoValue &&
        (zeros == nullptr || zeros->size() != scales->size()))
      return std::nullopt;
    if (!std::ranges::all_of(scales->span<float>(), [](float scale) {
          return scale > 1e-12f && scale < 1e12f;
        }))
      return std::nullopt;
    return Conversion{op,
                      bytes,
                      TypeOf(graph, bytes),
                      node->input(1),
                      node->input(2),
                      *scales,
                      {*scales->data<float>(),
                       zeros == nullptr ? 0 : ElementAs<int32_t>(*zeros)}};
  }

  bool per_tensor() const { return scales.size() == 1; }
  // Whether the parameters are the same for all of each slice of `weights`.
  bool SlicesAlong(const Tensor& weights, int axis) const {
    return per_tensor() ||
           (op->block_size == 0 &&
            (op->axis == axis || op->axis == axis - weights.rank()) &&
            scales.shape() == Shape{weights.dim(axis)});
  }

  const LinearQuantizationOp* op;
  ValueId bytes;
  DataType type;
  ValueId scale;
  ValueId zero;
  Tensor scales;
  QuantizedBinaryOp::Parameters first;
};

std::optional<Conversion> Dequantized(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node == nullptr || node->As<DequantizeOp>() == nullptr)
    return std::nullopt;
  return Conversion::Match<DequantizeOp>(graph, node, value, node->input(0));
}

std::optional<Conversion> DequantizedPerTensor(const Graph& graph,
                                               ValueId value) {
  std::optional<Conversion> conversion = Dequantized(graph, value);
  return conversion && conversion->per_tensor() ? conversion : std::nullopt;
}

// The same elements as a vector, which any integer product takes for a
// parameter.
ValueId Flat(Graph& graph, ValueId value) {
  const Tensor* tensor = graph.constant(value);
  return tensor == nullptr || tensor->rank() <= 1
             ? value
             : graph.AddConstant(tensor->Reshaped({tensor->size()}));
}

// The int32 values behind a bias whose scale is that of the sums, if any.
ValueId BiasInSums(const Graph& graph, ValueId bias, const Conversion& x,
                   const Conversion& w) {
  const Node* node = graph.producer(bias);
  if (node == nullptr || node->As<DequantizeOp>() == nullptr ||
      TypeOf(graph, node->input(0)) != DataType::kInt32)
    return kNoValue;
  const Tensor* values = graph.constant(node->input(0));
  const Tensor* scales = graph.constant(node->input(1));
  if (values == nullptr || values->rank() != 1 || scales == nullptr ||
      scales->size() != w.scales.size() ||
      node->As<DequantizeOp>()->block_size != 0)
    return kNoValue;
  const int64_t axis = node->As<DequantizeOp>()->axis;
  if (scales->size() > 1 &&
      (scales->shape() != values->shape() || (axis != 0 && axis != -1)))
    return kNoValue;
  if (node->input(2) != kNoValue) {
    const Tensor* zeros = graph.constant(node->input(2));
    if (zeros == nullptr ||
        std::ranges::any_of(zeros->span<int32_t>(), std::identity()))
      return kNoValue;
  }
  for (int64_t i = 0; i < scales->size(); ++i) {
    const float wanted = x.first.scale * w.scales.data<float>()[i];
    if (!(std::abs(ElementAs<float>(*scales, i) - wanted) <= 1e-6f * wanted))
      return kNoValue;
  }
  return node->input(0);
}

// An integer product takes more shapes of bias than Conv and Gemm do, and must
// not hide their errors.
bool HasFittingBias(const Graph& graph, const Node& node, int64_t channels) {
  ValueId bias = node.input(2);
  if (bias == kNoValue) return true;
  if (const Node* source = ProducerOf<DequantizeOp>(graph, bias))
    bias = source->input(0);
  const Tensor* values = graph.constant(bias);
  if (values == nullptr) return false;
  return node.As<ConvOp>() != nullptr ? values->shape() == Shape{channels}
                                      : values->rank() <= 2;
}

// Conv, MatMul or Gemm of dequantised operands becomes an integer product with
// a float result.
void UseIntegerProduct(Graph& graph, Node* node) {
  const auto* conv = node->As<ConvOp>();
  const auto* gemm = node->As<GemmOp>();
  if (conv == nullptr && gemm == nullptr && node->As<MatMulOp>() == nullptr)
    return;
  if (gemm != nullptr && (gemm->transpose_a || gemm->alpha != 1 ||
                          (node->input(2) != kNoValue && gemm->beta != 1)))
    return;
  const std::optional<Conversion> x =
      DequantizedPerTensor(graph, node->input(0));
  ValueId real_weights = node->input(1);
  bool transposed = gemm != nullptr && gemm->transpose_b;
  // As quantisation-aware training exports a linear layer.
  if (const Node* transpose = ProducerOf<TransposeOp>(graph, real_weights);
      conv == nullptr && transpose != nullptr &&
      transpose->As<TransposeOp>()->permutation == Shape{1, 0}) {
    real_weights = transpose->input(0);
    transposed = !transposed;
  }
  const std::optional<Conversion> w = Dequantized(graph, real_weights);
  const Tensor* weights = w ? graph.constant(w->bytes) : nullptr;
  if (!x || weights == nullptr ||
      (conv != nullptr ? weights->rank() < 3 || weights->rank() > 5
                       : weights->rank() != 2))
    return;

  const int output_axis = conv != nullptr || transposed ? 0 : 1;
  // Deeper sums could overflow, where floats would not.
  constexpr int64_t kMaxDepth = (int64_t{1} << 30) / (255 * 128);
  if (weights->size() == 0 ||
      weights->size() / weights->dim(output_axis) > kMaxDepth ||
      !w->SlicesAlong(*weights, output_axis) ||
      !HasFittingBias(graph, *node, weights->dim(output_axis)))
    return;

  std::vector<ValueId> inputs = {x->bytes, x->scale, x->zero,
                                 w->bytes, w->scale, Flat(graph, w->zero)};
  inputs.resize(kInputCount, kNoValue);
  inputs[kSumBias] = BiasInSums(graph, node->input(2), *x, *w);
  if (inputs[kSumBias] == kNoValue) inputs[kBias] = node->input(2);
  if (transposed)
    inputs[kW] = graph.Emit(node->name, "Transpose",
                            MakeOp(TransposeOp({1, 0})), {w->bytes}, w->type);
  if (conv == nullptr) {
    IntegerMatMulOp op;
    op.takes_matrices = gemm != nullptr;
    return graph.Rewrite(node, "QLinearMatMul", MakeOp(op), std::move(inputs));
  }
  IntegerConvOp op;
  op.conv = *conv;
  graph.Rewrite(node, "QLinearConv", MakeOp(std::move(op)), std::move(inputs));
}

// The integer product that makes `value` for one reader alone.
const Node* SoleProduct(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->As<IntegerProductOp>() != nullptr &&
                 graph.sole_consumer(value) != nullptr
             ? node
             : nullptr;
}

// Makes `last` do the work of `product` too.
void Absorb(Graph& graph, Node* last, const Node& product,
            std::vector<ValueId> inputs, QuantizedRange clamp = {-128, 255}) {
  const auto with_clamp = [clamp](auto op) {
    op.clamp = clamp;
    return MakeOp(std::move(op));
  };
  const auto* conv = product.As<IntegerConvOp>();
  last->name = product.name;
  graph.Rewrite(last, product.op_type,
                conv != nullptr ? with_clamp(*conv)
                                : with_clamp(*product.As<IntegerMatMulOp>()),
                std::move(inputs));
}

std::vector<ValueId> AllInputs(const Node& product) {
  std::vector<ValueId> inputs = product.inputs;
  inputs.resize(kInputCount, kNoValue);
  return inputs;
}

// Whether `value` is a constant which, broadcast over the product's result,
// leaves its shape alone and varies at most by output channel.
bool IsPerChannel(const Graph& graph, const Node& product, ValueId value) {
  const Tensor* tensor = graph.constant(value);
  const Tensor* weights = graph.constant(product.input(kW));
  if (tensor == nullptr || tensor->type() != DataType::kFloat) return false;
  if (tensor->rank() == 0) return true;
  if (weights == nullptr || weights->rank() < 2) return false;
  const auto* conv = product.As<IntegerConvOp>();
  if (conv == nullptr) return BroadcastsTo(tensor->shape(), {weights->dim(-1)});
  Shape channels(weights->rank(), 1);
  (conv->channels_last ? channels.back() : channels[1]) = weights->dim(0);
  return BroadcastsTo(tensor->shape(), channels);
}

bool IsDynamicScale(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->As<DynamicQuantizeOp>() != nullptr &&
         node->output(1) == value;
}

// Mul(Cast(integer product), scale), where the scale is constant or is a
// constant times the input's dynamic one.
void FuseScale(Graph& graph, Node* mul, int side) {
  const Node* cast = graph.producer(mul->input(side));
  if (cast == nullptr || cast->As<CastOp>() == nullptr ||
      graph.sole_consumer(cast->output()) == nullptr)
    return;
  const Node* product = SoleProduct(graph, cast->input(0));
  if (product == nullptr || product->input(kXScale) != kNoValue ||
      TypeOf(graph, cast->output()) != DataType::kFloat)
    return;
  ValueId x_scale = kNoValue;
  ValueId w_scale = mul->input(1 - side);
  if (const Node* scales = graph.producer(w_scale);
      Is(scales, BinaryKind::kMul)) {
    const int dynamic = IsDynamicScale(graph, scales->input(1));
    x_scale = scales->input(dynamic);
    w_scale = scales->input(1 - dynamic);
    if (!IsDynamicScale(graph, x_scale)) return;
  }
  if (!IsPerChannel(graph, *product, w_scale)) return;
  std::vector<ValueId> inputs = AllInputs(*product);
  inputs[kXScale] =
      x_scale != kNoValue ? x_scale : graph.AddConstant(Tensor::Scalar(1.0f));
  inputs[kWScale] = Flat(graph, w_scale);
  Absorb(graph, mul, *product, std::move(inputs));
}

void FuseBias(Graph& graph, Node* add, int side) {
  const Node* product = SoleProduct(graph, add->input(side));
  if (product == nullptr || product->input(kBias) != kNoValue ||
      !IsPerChannel(graph, *product, add->input(1 - side)))
    return;
  std::vector<ValueId> inputs = AllInputs(*product);
  inputs[kBias] = Flat(graph, add->input(1 - side));
  Absorb(graph, add, *product, std::move(inputs));
}

// Looks through a Relu or Clip before a quantisation, and narrows `clamp` to do
// its work.
ValueId SkipClamp(const Graph& graph, ValueId value, const Conversion& y,
                  QuantizedRange& clamp) {
  const Node* node = graph.producer(value);
  if (node == nullptr || graph.sole_consumer(value) == nullptr) return value;
  if (const auto* unary = node->As<UnaryOp>();
      unary != nullptr && unary->kind == UnaryKind::kRelu) {
    clamp.low = y.first.zero_point;
    return node->input(0);
  }
  if (node->As<ClipOp>() == nullptr) return value;
  int32_t bounds[] = {clamp.low, clamp.high};
  for (int i : {0, 1}) {
    if (node->input(1 + i) == kNoValue) continue;
    const Tensor* bound = graph.constant(node->input(1 + i));
    if (bound == nullptr || bound->size() != 1 ||
        std::isnan(ElementAs<float>(*bound)))
      return value;
    bounds[i] = clamp.Quantize(ElementAs<float>(*bound) / y.first.scale,
                               y.first.zero_point);
  }
  clamp = {std::min(bounds[0], bounds[1]), bounds[1]};
  return node->input(0);
}

// Whether each output element is one of input 0's, whatever their type, so that
// the operator commutes with dequantisation.
bool OnlySelects(const Node& node) {
  if (const auto* pool = node.As<PoolOp>())
    return pool->kind == PoolKind::kMax && !pool->global &&
           node.output(1) == kNoValue;
  return node.As<ViewOp>() != nullptr || node.As<TransposeOp>() != nullptr ||
         node.As<GatherOp>() != nullptr || node.As<SliceOp>() != nullptr;
}

bool Undoes(const std::optional<Conversion>& x, const Conversion& y) {
  return x && x->type == y.type && x->first.scale == y.first.scale &&
         x->first.zero_point == y.first.zero_point;
}

// An 8-bit value as a function of another, which may be itself.
struct Tabulated {
  ValueId source;
  ValueId table;
};

Tabulated Tabulate(Graph& graph, ValueId bytes) {
  if (const Node* node = ProducerOf<ByteTableOp>(graph, bytes))
    return {node->input(0), node->input(1)};
  std::array<uint8_t, 256> levels;
  std::iota(levels.begin(), levels.end(), 0);
  const Tensor table = Tensor::Vector<uint8_t>(levels);
  return {bytes,
          graph.AddConstant(Tensor(TypeOf(graph, bytes), table.shape(),
                                   table.mutable_data(), table.owner()))};
}

ValueId TableSource(const Graph& graph, ValueId bytes) {
  const Node* node = ProducerOf<ByteTableOp>(graph, bytes);
  return node != nullptr ? node->input(0) : bytes;
}

// Makes `quantize` look up the results of running the same nodes on every byte,
// which constant folding then does. `unary` is null if it only requantises.
void UseTable(Graph& graph, Node* quantize, const Conversion& x,
              const Node* unary) {
  const Tabulated input = Tabulate(graph, x.bytes);
  const std::string op_type =
      unary != nullptr ? unary->op_type : quantize->op_type;
  if (unary != nullptr) quantize->name = unary->name;
  ValueId table =
      graph.Emit(quantize->name, "DequantizeLinear", MakeOp(DequantizeOp()),
                 {input.table, x.scale, x.zero}, DataType::kFloat);
  if (unary != nullptr)
    table =
        graph.Emit(unary->name, op_type, unary->op, {table}, DataType::kFloat);
  table = graph.Emit(quantize->name, quantize->op_type, quantize->op,
                     {table, quantize->input(1), quantize->input(2)},
                     TypeOf(graph, quantize->output()));
  graph.Rewrite(quantize, op_type, MakeOp(ByteTableOp()),
                {input.source, table});
}

void FuseBinary(Graph& graph, Node* quantize, const Node& binary,
                const Conversion& y, QuantizedRange clamp) {
  const std::optional<Conversion> a =
      DequantizedPerTensor(graph, binary.input(0));
  const std::optional<Conversion> b =
      DequantizedPerTensor(graph, binary.input(1));
  if (!a || !b || a->type != b->type) return;
  QuantizedBinaryOp op;
  op.multiply = Is(&binary, BinaryKind::kMul);
  op.a = a->first;
  op.b = b->first;
  op.y = y.first;
  op.clamp = clamp;
  const std::string op_type = op.multiply ? "QLinearMul" : "QLinearAdd";
  quantize->name = binary.name;
  const ValueId source = TableSource(graph, a->bytes);
  if (source != TableSource(graph, b->bytes))
    return graph.Rewrite(quantize, op_type, MakeOp(op), {a->bytes, b->bytes});
  // As in x * sigmoid(x).
  const ValueId table = graph.Emit(
      binary.name, op_type, MakeOp(op),
      {Tabulate(graph, a->bytes).table, Tabulate(graph, b->bytes).table},
      y.type);
  graph.Rewrite(quantize, op_type, MakeOp(ByteTableOp()), {source, table});
}

void FuseQuantize(Graph& graph, Node* node) {
  const std::optional<Conversion> y = Conversion::Match<QuantizeOp>(
      graph, node, node->input(0), node->output());
  if (!y || !y->per_tensor() ||
      node->As<QuantizeOp>()->precision != DataType::kFloat)
    return;
  if (const auto x = DequantizedPerTensor(graph, node->input(0))) {
    return Undoes(x, *y) ? graph.ReplaceUses(node->output(), x->bytes)
                         : UseTable(graph, node, *x, nullptr);
  }
  const Node* source = graph.producer(node->input(0));
  if (source != nullptr && source->As<UnaryOp>() != nullptr) {
    if (const auto x = DequantizedPerTensor(graph, source->input(0)))
      return UseTable(graph, node, *x, source);
  }
  if (source != nullptr && OnlySelects(*source) &&
      graph.sole_consumer(node->input(0)) != nullptr) {
    const std::optional<Conversion> x =
        DequantizedPerTensor(graph, source->input(0));
    if (!Undoes(x, *y)) return;
    std::vector<ValueId> inputs = source->inputs;
    inputs[0] = x->bytes;
    node->name = source->name;
    return graph.Rewrite(node, source->op_type, source->op, std::move(inputs));
  }

  QuantizedRange clamp = QuantizedRange::Of(y->type);
  const ValueId real = SkipClamp(graph, node->input(0), *y, clamp);
  if (const Node* product = SoleProduct(graph, real)) {
    std::vector<ValueId> inputs = AllInputs(*product);
    inputs[kYScale] = y->scale;
    inputs[kYZero] = y->zero;
    return Absorb(graph, node, *product, std::move(inputs), clamp);
  }
  source = graph.producer(IfPrivate(graph, real));
  if (Is(source, BinaryKind::kAdd) || Is(source, BinaryKind::kMul))
    FuseBinary(graph, node, *source, *y, clamp);
}

// An embedding table stays 8-bit, and only the gathered rows are dequantised.
void GatherBeforeDequantizing(Graph& graph, Node* gather) {
  const std::optional<Conversion> table =
      DequantizedPerTensor(graph, gather->input(0));
  if (!table || graph.constant(table->bytes) == nullptr) return;
  const ValueId rows =
      graph.Emit(gather->name, gather->op_type, gather->op,
                 {table->bytes, gather->input(1)}, table->type);
  graph.Rewrite(gather, "DequantizeLinear", MakeOp(DequantizeOp()),
                {rows, table->scale, table->zero});
}

// Each rewrite replaces the last node of its pattern, so one pass fuses chains.
void Fuse(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->op == nullptr) continue;
    UseIntegerProduct(graph, node);
    KeepWeightsFourBit(graph, node);
    for (int side : {0, 1}) {
      if (Is(node, BinaryKind::kMul)) FuseScale(graph, node, side);
      if (Is(node, BinaryKind::kAdd)) FuseBias(graph, node, side);
    }
    if (node->As<GatherOp>() != nullptr) GatherBeforeDequantizing(graph, node);
    if (node->As<QuantizeOp>() != nullptr) FuseQuantize(graph, node);
  }
  graph.Sort();
}

// Runs `op` in the node's place, between transposes.
void RunChannelsLast(Graph& graph, Node* node, OpPtr op, int rank) {
  std::vector<ValueId> inputs = node->inputs;
  inputs[0] = graph.Emit(node->name, "Transpose",
                         MakeOp(TransposeOp(ToChannelsLast(rank))), {inputs[0]},
                         TypeOf(graph, inputs[0]));
  const ValueId result =
      graph.Emit(node->name, node->op_type, std::move(op), std::move(inputs),
                 TypeOf(graph, node->output()));
  graph.Rewrite(node, "Transpose", MakeOp(TransposeOp(ToChannelsFirst(rank))),
                {result});
}

void PutChannelsLast(Graph& graph, Node* node) {
  if (const auto* conv = node->As<IntegerConvOp>()) {
    const Tensor* weights = graph.constant(node->input(kW));
    if (conv->channels_last || weights == nullptr || weights->rank() < 3)
      return;
    IntegerConvOp op = *conv;
    op.channels_last = true;
    RunChannelsLast(graph, node, MakeOp(std::move(op)), weights->rank());
  } else if (const auto* pool = node->As<PoolOp>();
             pool != nullptr && OnlySelects(*node) &&
             pool->window.kernel.size() == 2 &&
             IsByte(TypeOf(graph, node->input(0)))) {
    ByteMaxPoolOp op;
    op.pool = *pool;
    RunChannelsLast(graph, node, MakeOp(std::move(op)), 4);
  }
}

bool IsQuantized(const Node* node) {
  return node->As<LinearQuantizationOp>() != nullptr ||
         node->As<IntegerProductOp>() != nullptr;
}

}  // namespace

void LowerQuantized(Graph& graph, bool fuse) {
  if (std::ranges::none_of(graph.nodes(), IsQuantized)) return;
  graph.Sort();
  if (fuse) Fuse(graph);
  for (Node* node : graph.nodes()) PutChannelsLast(graph, node);
  graph.Sort();
}

void FuseQuantizedMeans(Graph& graph) {
  for (Node* node : graph.nodes()) {
    const auto* mean = node->As<ReduceOp>();
    if (mean == nullptr || mean->kind != ReduceKind::kMean) continue;
    if (const auto x = DequantizedPerTensor(graph, node->input(0)))
      graph.Rewrite(
          node, node->op_type,
          MakeOp(LevelMeanOp(*mean, x->first.scale, x->first.zero_point)),
          {x->bytes, node->input(1)});
  }
}

}  // namespace ortolan::onednn
