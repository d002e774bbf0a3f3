// Quantisation, dequantisation, and arithmetic and pooling on 8-bit tensors.

#include "backends/onednn/quantized/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/onednn/families.h"
#include "backends/onednn/quantized/byte_format.h"
#include "backends/onednn/quantized/fused_ops.h"
#include "runtime/base/thread_pool.h"
#include "runtime/ops/quantized/quantize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/quantized/elementwise.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h.
#include "backends/onednn/quantized/bytes-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;

void QuantizeFloats(const float* x, int64_t count, float scale,
                    ByteFormat format, uint8_t* y) {
  StoreQuantized(format, count, y, [=](size_t i, size_t lanes) HWY_ATTR {
    return hn::Div(LoadSome(kFloats, x + i, lanes), hn::Set(kFloats, scale));
  });
}

template <typename Level>
HWY_INLINE Floats LoadLevels(const Level* x, size_t lanes) {
  return hn::ConvertTo(kFloats, LoadWidened(kInts, x, lanes));
}

void DequantizeLevels(const Tensor& x, IndexRange range, float scale,
                      int32_t zero_point, float* y) {
  WithLevelType(x.type(), [&]<typename Level>(Level) HWY_ATTR {
    const Level* levels = x.data<Level>() + range.begin;
    ForEachVector(range.size(), [=](size_t i, size_t lanes) HWY_ATTR {
      StoreUpTo(hn::Mul(hn::Sub(LoadLevels(levels + i, lanes),
                                Splat(static_cast<float>(zero_point))),
                        Splat(scale)),
                y + i, lanes);
    });
  });
}

void ScaleSums(const int32_t* x, int64_t count, const float* scales,
               bool one_scale, float* y) {
  ForEachVector(
      count, [=, first = Splat(*scales)](size_t i, size_t lanes) HWY_ATTR {
        StoreUpTo(hn::ConvertTo(kFloats, LoadSome(kInts, x + i, lanes)) *
                      (one_scale ? first : LoadUpTo(scales + i, lanes)),
                  y + i, lanes);
      });
}

void QuantizeLevels(const float* x, IndexRange range, float scale,
                    int32_t zero_point, const Tensor& y) {
  if (IsByte(y.type()))
    return QuantizeFloats(x, range.size(), scale,
                          ByteFormat(y.type(), zero_point),
                          y.mutable_data<uint8_t>() + range.begin);
  const QuantizedRange limits = QuantizedRange::Of(y.type());
  const Floats low = Splat(static_cast<float>(limits.low - zero_point));
  const Floats high = Splat(static_cast<float>(limits.high - zero_point));
  const hn::Rebind<uint16_t, FloatTag> d16;
  uint16_t* levels = y.mutable_data<uint16_t>() + range.begin;
  ForEachVector(range.size(), [=](size_t i, size_t lanes) HWY_ATTR {
    const Floats scaled = hn::Min(
        hn::Max(hn::Div(LoadUpTo(x + i, lanes), Splat(scale)), low), high);
    const auto level =
        hn::Add(hn::NearestInt(scaled), hn::Set(kInts, zero_point));
    hn::StoreN(
        hn::TruncateTo(d16, hn::BitCast(hn::ScalableTag<uint32_t>(), level)),
        d16, levels + i, lanes);
  });
}

void LookUpBytes(const uint8_t* x, int64_t count, const uint8_t* table,
                 uint8_t* y) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  // One shuffle for each sixteenth of the table. Indices outside it get their
  // top bit set, and so give zero.
  const hn::ScalableTag<uint8_t> d;
  for (const int64_t lanes = hn::Lanes(d); i + lanes <= count; i += lanes) {
    auto indices = hn::LoadU(d, x + i);
    auto result = hn::Zero(d);
    HWY_UNROLL(16)
    for (int first = 0; first < 256;
         first += 16, indices = hn::Sub(indices, hn::Set(d, 16))) {
      result = hn::Or(result, hn::TableLookupBytesOr0(
                                  hn::LoadDup128(d, table + first),
                                  hn::SaturatedAdd(indices, hn::Set(d, 0x70))));
    }
    hn::StoreU(result, d, y + i);
  }
#endif
  for (; i < count; ++i) y[i] = table[x[i]];
}

// The least and the greatest of `x` and zero. The least is NaN if any is.
std::array<float, 2> FindRange(const float* x, int64_t count) {
  const size_t step = hn::Lanes(kFloats);
  auto low = hn::Zero(kFloats);
  auto high = low;
  auto is_nan = hn::MaskFalse(kFloats);
  const auto add = [&](auto a, auto b) HWY_ATTR {
    low = hn::Min(low, hn::Min(a, b));
    high = hn::Max(high, hn::Max(a, b));
    is_nan = hn::Or(is_nan, hn::IsEitherNaN(a, b));
  };
  for (; count >= static_cast<int64_t>(2 * step);
       count -= 2 * step, x += 2 * step)
    add(hn::LoadU(kFloats, x), hn::LoadU(kFloats, x + step));
  ForEachVector(count, [&](size_t i, size_t lanes) HWY_ATTR {
    add(LoadSome(kFloats, x + i, lanes), hn::Zero(kFloats));
  });
  return {hn::AllFalse(kFloats, is_nan)
              ? hn::ReduceMin(kFloats, low)
              : std::numeric_limits<float>::quiet_NaN(),
          hn::ReduceMax(kFloats, high)};
}

template <typename Byte>
HWY_FLATTEN void Combine(const QuantizedBinaryOp& op, const Operands& operands,
                         std::array<int64_t, 3> offsets,
                         std::array<int64_t, 2> steps, int64_t count) {
  const Byte* a = operands.input(0).data<Byte>() + offsets[0];
  const Byte* b = operands.input(1).data<Byte>() + offsets[1];
  uint8_t* y = operands.output(0).mutable_data<uint8_t>() + offsets[2];
  const ByteFormat format(operands.output(0).type(), op.y.zero_point, op.clamp);
  const auto store = [&](auto combine) HWY_ATTR {
    const Floats a_first = Splat(*a);
    const Floats b_first = Splat(*b);
    StoreQuantized(format, count, y, [=](size_t i, size_t lanes) HWY_ATTR {
      return combine(steps[0] == 0 ? a_first : LoadLevels(a + i, lanes),
                     steps[1] == 0 ? b_first : LoadLevels(b + i, lanes));
    });
  };
  const Floats a_zero = Splat(static_cast<float>(op.a.zero_point));
  const Floats b_zero = Splat(static_cast<float>(op.b.zero_point));
  const Floats a_factor = Splat(op.a.scale / op.y.scale);
  const Floats b_factor =
      Splat(op.multiply ? op.b.scale : op.b.scale / op.y.scale);
  if (op.multiply) {
    const Floats factor = hn::Mul(a_factor, b_factor);
    store([=](Floats left, Floats right) HWY_ATTR {
      return hn::Mul(hn::Mul(hn::Sub(left, a_zero), hn::Sub(right, b_zero)),
                     factor);
    });
  } else {
    const Floats offset =
        hn::NegMulSub(a_zero, a_factor, hn::Mul(b_zero, b_factor));
    store([=](Floats left, Floats right) HWY_ATTR {
      return hn::MulAdd(left, a_factor, hn::MulAdd(right, b_factor, offset));
    });
  }
}

// Combines `count` elements. An operand whose step is 0 stays on one.
void CombineBytes(const QuantizedBinaryOp& op, const Operands& operands,
                  std::array<int64_t, 3> offsets, std::array<int64_t, 2> steps,
                  int64_t count) {
  (operands.type(0) == DataType::kInt8
       ? Combine<int8_t>
       : Combine<uint8_t>)(op, operands, offsets, steps, count);
}

// Pools one row of the output, whose image starts at `image`.
void MaxPoolRow(const uint8_t* image, const WindowAxes& axes, int64_t channels,
                uint8_t flip, int64_t row, uint8_t* y) {
  const hn::ScalableTag<uint8_t> d;
  const IndexRange rows = axes[0].TapsOf(row);
  for (int64_t column = 0; column < axes[1].output; ++column, y += channels) {
    const IndexRange columns = axes[1].TapsOf(column);
    ForEachVectorOf(d, channels, [&](size_t channel, size_t lanes) HWY_ATTR {
      auto best = hn::Zero(d);
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        for (int64_t j = columns.begin; j < columns.end; ++j) {
          const uint8_t* pixel = image + (axes[0].At(row, i) * axes[1].input +
                                          axes[1].At(column, j)) *
                                             channels;
          best = hn::Max(best, hn::Xor(LoadSome(d, pixel + channel, lanes),
                                       hn::Set(d, flip)));
        }
      }
      hn::StoreN(hn::Xor(best, hn::Set(d, flip)), d, y + channel, lanes);
    });
  }
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(CombineBytes);
HWY_EXPORT(DequantizeLevels);
HWY_EXPORT(FindRange);
HWY_EXPORT(LookUpBytes);
HWY_EXPORT(MaxPoolRow);
HWY_EXPORT(QuantizeFloats);
HWY_EXPORT(QuantizeLevels);
HWY_EXPORT(ScaleSums);

bool IsLevelType(DataType type) {
  return IsInteger(type) && (ElementBits(type) == 8 || ElementBits(type) == 16);
}

template <typename Level>
int32_t ZeroPoint(const Operands& operands, int64_t index) {
  return operands.has_input(2) ? operands.input(2).data<Level>()[index] : 0;
}

void QuantizeRun(const Operands& operands, const ScaleLayout::Run& run) {
  const float* x = operands.input(0).data<float>() + run.elements.begin;
  const float* scales = operands.input(1).data<float>() + run.parameter;
  const Tensor& y = operands.output(0);
  WithLevelType(y.type(), [&]<typename Level>(Level) {
    if (run.step == 0)
      return HWY_DYNAMIC_DISPATCH(QuantizeLevels)(
          x, run.elements, *scales, ZeroPoint<Level>(operands, run.parameter),
          y);
    const QuantizedRange range = QuantizedRange::Of(y.type());
    Level* levels = y.mutable_data<Level>() + run.elements.begin;
    for (int64_t i = 0; i < run.elements.size(); ++i)
      levels[i] = range.Quantize(x[i] / scales[i],
                                 ZeroPoint<Level>(operands, run.parameter + i));
  });
}

void DequantizeRun(const Operands& operands, const ScaleLayout::Run& run) {
  const Tensor& x = operands.input(0);
  const float* scales = operands.input(1).data<float>() + run.parameter;
  float* y = operands.output(0).mutable_data<float>() + run.elements.begin;
  WithLevelType(x.type(), [&]<typename Level>(Level) {
    if (run.step == 0)
      return HWY_DYNAMIC_DISPATCH(DequantizeLevels)(
          x, run.elements, *scales, ZeroPoint<Level>(operands, run.parameter),
          y);
    const Level* levels = x.data<Level>() + run.elements.begin;
    const Level* zeros = operands.has_input(2)
                             ? operands.input(2).data<Level>() + run.parameter
                             : nullptr;
    for (int64_t i = 0; i < run.elements.size(); ++i)
      y[i] = static_cast<float>(levels[i] - (zeros == nullptr ? 0 : zeros[i])) *
             scales[i];
  });
}

// For int32, whose zero point is zero.
void DequantizeSums(const Operands& operands, const ScaleLayout::Run& run) {
  HWY_DYNAMIC_DISPATCH(ScaleSums)(
      operands.input(0).data<int32_t>() + run.elements.begin,
      run.elements.size(), operands.input(1).data<float>() + run.parameter,
      run.step == 0,
      operands.output(0).mutable_data<float>() + run.elements.begin);
}

Kernel RunByRuns(const LinearQuantizationOp& op,
                 void (*convert)(const Operands&, const ScaleLayout::Run&)) {
  return SimpleKernel([&op, convert](RunContext& context) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const ScaleLayout layout, op.Layout(context));
    context.ParallelRanges(
        context.input(0).size(), 1, [&](IndexRange range, int) {
          layout.ForEachRun(range, [&](const ScaleLayout::Run& run) {
            convert(context, run);
          });
        });
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> CreateQuantize(const QuantizeOp& op,
                                      const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  ABSL_RETURN_IF_ERROR(request.RequireType(1, DataType::kFloat));
  if (!IsLevelType(request.output_type(0)) || op.precision != DataType::kFloat)
    return Unsupported("it does not quantise to 8 or 16 bits in float");
  return RunByRuns(op, QuantizeRun);
}

absl::StatusOr<Kernel> CreateDequantize(const DequantizeOp& op,
                                        const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(1, DataType::kFloat));
  if (request.output_type(0) != DataType::kFloat)
    return Unsupported("it does not make floats");
  if (const Tensor* zeros = request.constant(2);
      request.type(0) == DataType::kInt32 &&
      (!request.has_input(2) ||
       (zeros != nullptr &&
        std::ranges::count(zeros->span<int32_t>(), 0) == zeros->size())))
    return RunByRuns(op, DequantizeSums);
  if (!IsLevelType(request.type(0)))
    return Unsupported("the input does not have 8 or 16 bits");
  return RunByRuns(op, DequantizeRun);
}

absl::Status RunDynamicQuantize(const DynamicQuantizeOp& /*op*/,
                                RunContext& context) {
  const Tensor& x = context.input(0);
  std::array<std::array<float, 2>, kMaxThreads> ranges;
  std::fill_n(ranges.begin(), context.threads(), std::array<float, 2>{});
  const auto widen = [](std::array<float, 2>& range,
                        std::array<float, 2> other) {
    range = {std::isnan(other[0]) ? other[0] : std::min(range[0], other[0]),
             std::max(range[1], other[1])};
  };
  context.ParallelRanges(x.size(), 1, [&](IndexRange part, int thread) {
    widen(ranges[thread], HWY_DYNAMIC_DISPATCH(FindRange)(
                              x.data<float>() + part.begin, part.size()));
  });
  for (int thread = 1; thread < context.threads(); ++thread)
    widen(ranges[0], ranges[thread]);
  const DynamicQuantizeOp::Parameters parameters =
      DynamicQuantizeOp::ParametersOf(ranges[0][0], ranges[0][1]);
  DynamicQuantizeOp::Write(parameters, context);
  context.ParallelRanges(x.size(), 1, [&](IndexRange part, int) {
    HWY_DYNAMIC_DISPATCH(QuantizeFloats)(
        x.data<float>() + part.begin, part.size(), parameters.scale,
        ByteFormat(DataType::kUint8, parameters.zero_point),
        context.output(0).mutable_data<uint8_t>() + part.begin);
  });
  return absl::OkStatus();
}

absl::Status RunQuantizedBinary(const QuantizedBinaryOp& op,
                                RunContext& context) {
  const Shape& shape = context.output(0).shape();
  const Shape strides[] = {BroadcastStrides(context.shape(0), shape),
                           BroadcastStrides(context.shape(1), shape)};
  // The trailing axes through which each input either runs or stands still.
  int64_t outer_rank = std::ssize(shape);
  int64_t width = 1;
  std::array<int64_t, 2> steps = {1, 1};
  for (; outer_rank > 0; width *= shape[--outer_rank]) {
    const int64_t axis = outer_rank - 1;
    if (shape[axis] == 1) continue;
    const std::array<int64_t, 2> moves = {strides[0][axis] != 0,
                                          strides[1][axis] != 0};
    if (width > 1 && moves != steps) break;
    steps = moves;
  }
  const ShapeView outer = ShapeView(shape).first(outer_rank);
  context.ParallelRanges(
      context.output(0).size(), 1, [&](IndexRange range, int) {
        Shape index(outer_rank);
        for (int64_t axis = outer_rank - 1, line = range.begin / width;
             axis >= 0; line /= shape[axis--])
          index[axis] = line % shape[axis];
        for (int64_t first = range.begin, within = first % width;
             first < range.end; within = 0, NextIndex(outer, index)) {
          const int64_t count = std::min(width - within, range.end - first);
          std::array<int64_t, 3> offsets = {within * steps[0],
                                            within * steps[1], first};
          for (int i : {0, 1})
            offsets[i] +=
                OffsetOf(index, ShapeView(strides[i]).first(outer_rank));
          HWY_DYNAMIC_DISPATCH(CombineBytes)(op, context, offsets, steps,
                                             count);
          first += count;
        }
      });
  return absl::OkStatus();
}

absl::Status RunByteTable(const ByteTableOp& /*op*/, RunContext& context) {
  context.ParallelRanges(
      context.input(0).size(), 1, [&](IndexRange range, int) {
        HWY_DYNAMIC_DISPATCH(LookUpBytes)(
            context.input(0).data<uint8_t>() + range.begin, range.size(),
            context.input(1).data<uint8_t>(),
            context.output(0).mutable_data<uint8_t>() + range.begin);
      });
  return absl::OkStatus();
}

absl::Status RunByteMaxPool(const ByteMaxPoolOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, op.Axes(context));
  const Tensor& x = context.input(0);
  const Tensor& y = context.output(0);
  const int64_t row_size = y.dim(2) * y.dim(3);
  context.ParallelRanges(
      y.dim(0) * y.dim(1), row_size, [&](IndexRange rows, int) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const uint8_t* image =
              x.data<uint8_t>() + row / y.dim(1) * (x.size() / x.dim(0));
          HWY_DYNAMIC_DISPATCH(MaxPoolRow)(
              image, axes, x.dim(3), SignFlip(x.type()), row % y.dim(1),
              y.mutable_data<uint8_t>() + row * row_size);
        }
      });
  return absl::OkStatus();
}

}  // namespace

DynamicQuantizeOp::Parameters QuantizeDynamically(absl::Span<const float> x,
                                                  uint8_t* y) {
  const auto [low, high] =
      HWY_DYNAMIC_DISPATCH(FindRange)(x.data(), std::ssize(x));
  const DynamicQuantizeOp::Parameters parameters =
      DynamicQuantizeOp::ParametersOf(low, high);
  HWY_DYNAMIC_DISPATCH(QuantizeFloats)(
      x.data(), std::ssize(x), parameters.scale,
      ByteFormat(DataType::kUint8, parameters.zero_point), y);
  return parameters;
}

void AddQuantizedElementwiseKernels(KernelTable& table) {
  table.Add(CreateDequantize);
  table.Add(CreateQuantize);
  table.Add(RunByteMaxPool);
  table.Add(RunByteTable);
  table.Add(RunDynamicQuantize);
  table.Add(RunQuantizedBinary);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
