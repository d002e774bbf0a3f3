#include "runtime/ops/quantized/block_weights.h"

#include <algorithm>
#include <cstdint>

#include "backends/common/families.h"
#include "runtime/tensor/convert.h"

namespace ortolan::common {
namespace {

// The code books of bitsandbytes.
constexpr float kFloat4[16] = {
    0.0f,  1.0f / 192,  2.0f / 3,  1.0f,  1.0f / 3,  0.5f,  1.0f / 6,  0.25f,
    -0.0f, -1.0f / 192, -2.0f / 3, -1.0f, -1.0f / 3, -0.5f, -1.0f / 6, -0.25f};
constexpr float kNormalFloat4[16] = {-1.0f,
                                     -0.6961928009986877f,
                                     -0.5250730514526367f,
                                     -0.39491748809814453f,
                                     -0.28444138169288635f,
                                     -0.18477343022823334f,
                                     -0.09105003625154495f,
                                     0.0f,
                                     0.07958029955625534f,
                                     0.16093020141124725f,
                                     0.24611230194568634f,
                                     0.33791524171829224f,
                                     0.44070982933044434f,
                                     0.5626170039176941f,
                                     0.7229568362236023f,
                                     1.0f};

absl::Status RunUnpackBnb4(const UnpackBnb4Op& op, RunContext& context) {
  const float* values = op.normal_float ? kNormalFloat4 : kFloat4;
  const uint8_t* codes = context.input(0).data<uint8_t>();
  const absl::Span<float> y = context.output(0).mutable_span<float>();
  context.ParallelRanges(
      context.input(1).size(), op.block_size, [&](IndexRange blocks, int) {
        for (int64_t block = blocks.begin; block < blocks.end; ++block) {
          const float scale = context.input(1).data<float>()[block];
          const int64_t end =
              std::min<int64_t>((block + 1) * op.block_size, std::ssize(y));
          // The high half of a byte comes first.
          for (int64_t i = block * op.block_size; i < end; ++i)
            y[i] = values[PackedField(codes, i ^ 1, 4)] * scale;
        }
      });
  return absl::OkStatus();
}

// Reads the data or the zero points of GatherBlockQuantized.
class FieldReader {
 public:
  FieldReader(const Tensor& tensor, int bits)
      : bytes_(tensor.data<uint8_t>()),
        width_(tensor.dim(-1)),
        bits_(tensor.type() == DataType::kUint8 ? bits : 8),
        sign_(tensor.type() == DataType::kInt4 ? 8 : 0) {}

  // `line` counts along all the axes but the last.
  int At(int64_t line, int64_t position) const {
    return (PackedField(bytes_ + line * width_, position, bits_) ^ sign_) -
           sign_;
  }

 private:
  const uint8_t* bytes_;
  int64_t width_;
  int bits_;
  int sign_;
};

// Dequantises part of a line along the last axis.
void DequantizeLine(const GatherBlockQuantizedOp& op,
                    const GatherBlockQuantizedOp::Geometry& geometry,
                    const Operands& operands, int64_t line,
                    IndexRange positions, float* y) {
  const ShapeView outer =
      ShapeView(geometry.shape).first(geometry.shape.size() - 1);
  const bool along_line = geometry.quantize_axis == std::ssize(outer);
  int64_t parameter_line = line;
  if (!along_line) {
    const int64_t inner =
        NumElements(outer.subspan(geometry.quantize_axis + 1));
    const int64_t length = outer[geometry.quantize_axis];
    parameter_line = (line / inner / length * CeilDiv(length, op.block_size) +
                      line / inner % length / op.block_size) *
                         inner +
                     line % inner;
  }
  const FieldReader data(operands.input(0), op.bits);
  const float* scales = operands.input(2).data<float>() +
                        parameter_line * operands.input(2).dim(-1);
  const int default_zero =
      operands.type(0) == DataType::kUint8 ? 1 << (op.bits - 1) : 0;
  const int64_t run = along_line ? op.block_size : 1;
  for (int64_t i = positions.begin; i < positions.end;) {
    const int64_t parameter = i / run;
    const int zero = operands.has_input(3)
                         ? FieldReader(operands.input(3), op.bits)
                               .At(parameter_line, parameter)
                         : default_zero;
    const float scale = scales[parameter];
    for (const int64_t end = std::min(positions.end, (parameter + 1) * run);
         i < end; ++i)
      *y++ = static_cast<float>(data.At(line, i) - zero) * scale;
  }
}

absl::Status RunGatherBlockQuantized(const GatherBlockQuantizedOp& op,
                                     RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const GatherBlockQuantizedOp::Geometry geometry,
                        op.Resolve(context));
  const Tensor& indices = context.input(1);
  const int64_t length = geometry.shape[geometry.gather_axis];
  for (int64_t i = 0; i < indices.size(); ++i) {
    const auto index = ElementAs<int64_t>(indices, i);
    if (index < -length || index >= length)
      return Invalid("index ", index, " is outside [", -length, ", ", length,
                     ")");
  }
  const int64_t width = geometry.shape.back();
  const int64_t slice =
      NumElements(ShapeView(geometry.shape).subspan(geometry.gather_axis + 1));
  const int64_t piece = std::min(slice, width);
  context.ParallelRanges(
      context.output(0).size() / slice, 4 * slice, [&](IndexRange slices, int) {
        for (int64_t i = slices.begin; i < slices.end; ++i) {
          const int64_t index =
              (ElementAs<int64_t>(indices, i % indices.size()) + length) %
              length;
          const int64_t first = (i / indices.size() * length + index) * slice;
          for (int64_t done = 0; done < slice; done += piece) {
            const int64_t position = (first + done) % width;
            DequantizeLine(
                op, geometry, context, (first + done) / width,
                {position, position + piece},
                context.output(0).mutable_data<float>() + i * slice + done);
          }
        }
      });
  return absl::OkStatus();
}

}  // namespace

void AddBlockWeightKernels(KernelTable& table) {
  table.Add(RunGatherBlockQuantized);
  table.Add(RunUnpackBnb4);
}

}  // namespace ortolan::common
