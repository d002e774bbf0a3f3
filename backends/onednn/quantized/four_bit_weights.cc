#include "backends/onednn/quantized/four_bit_weights.h"

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/ops/products.h"
#include "runtime/ops/quantized/block_weights.h"
#include "runtime/ops/quantized/quantize.h"
#include "runtime/passes/match.h"

namespace ortolan::onednn {
namespace {

// The columns of a 4-bit matrix as rows of `row_bytes` of unsigned fields.
// Without `data`, every element is zero.
Tensor PackColumns(const uint8_t* data, DataType type, ShapeView shape,
                   int64_t row_bytes) {
  const uint8_t flip = type == DataType::kInt4 ? 8 : 0;
  std::vector<uint8_t> packed(shape[1] * row_bytes);
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      packed[column * row_bytes + row / 2] |=
          ((data == nullptr ? 0 : data[row * shape[1] + column]) ^ flip)
          << 4 * (row % 2);
    }
  }
  return Tensor::Vector<uint8_t>(packed);
}

}  // namespace

void KeepWeightsFourBit(Graph& graph, Node* node) {
  if (node->As<MatMulOp>() == nullptr || !IsFloat(graph, node->output()))
    return;
  const Node* source =
      ProducerOf<DequantizeOp>(graph, IfPrivate(graph, node->input(1)));
  if (source == nullptr) return;
  const DequantizeOp& dequantize = *source->As<DequantizeOp>();
  const Tensor* weights = graph.constant(source->input(0));
  const Tensor* scales = graph.constant(source->input(1));
  const Tensor* zeros = graph.constant(source->input(2));
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0 ||
      !IsInteger(weights->type()) || ElementBits(weights->type()) != 4)
    return;
  MatMulNBitsOp op;
  op.depth = weights->dim(0);
  op.columns = weights->dim(1);
  op.block_size = dequantize.block_size;
  if ((dequantize.axis != 0 && dequantize.axis != -2) || op.block_size < 16 ||
      op.block_size > 4096 ||
      !std::has_single_bit(static_cast<uint64_t>(op.block_size)))
    return;
  const Shape parameters = {op.blocks(), op.columns};
  if (scales == nullptr || scales->type() != DataType::kFloat ||
      scales->shape() != parameters)
    return;
  if (source->input(2) != kNoValue &&
      (zeros == nullptr || zeros->shape() != parameters))
    return;

  std::vector<float> by_column(scales->size());
  for (int64_t i = 0; i < scales->size(); ++i)
    by_column[i] =
        scales->data<float>()[i % op.blocks() * op.columns + i / op.blocks()];
  std::vector<ValueId> inputs = {
      node->input(0),
      graph.AddConstant(PackColumns(weights->data<uint8_t>(), weights->type(),
                                    weights->shape(), op.column_bytes())),
      graph.AddConstant(Tensor::Vector<float>(by_column))};
  // Made unsigned, int4's zero is MatMulNBits' default.
  if (zeros != nullptr || weights->type() == DataType::kUint4) {
    inputs.push_back(graph.AddConstant(
        PackColumns(zeros == nullptr ? nullptr : zeros->data<uint8_t>(),
                    weights->type(), parameters, CeilDiv(op.blocks(), 2))));
  }
  graph.Rewrite(node, "MatMulNBits", MakeOp(op), std::move(inputs));
}

}  // namespace ortolan::onednn
