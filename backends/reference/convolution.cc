// Each convolution is a sum, over the taps of its window, of matrix products.

#include "runtime/ops/convolution.h"

#include <algorithm>
#include <complex>
#include <utility>
#include <vector>

#include "backends/reference/families.h"
#include "backends/reference/matrix.h"
#include "backends/reference/stencil.h"
#include "runtime/tensor/convert.h"

namespace ortolan::reference {
namespace {

constexpr int64_t kPadding = -1;

// For each position of a window, the offset of one of its taps in the image.
// `positions` and `image` say which of an axis's sizes is which.
std::vector<int64_t> TapOffsets(const WindowAxes& axes, ShapeView tap,
                                int64_t WindowAxis::* positions,
                                int64_t WindowAxis::* image) {
  std::vector<int64_t> offsets = {0};
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    for (int64_t outer : std::exchange(offsets, {})) {
      for (int64_t position = 0; position < axis.*positions; ++position) {
        const int64_t at = axis.At(position, tap[i]);
        offsets.push_back(outer == kPadding || at < 0 || at >= axis.*image
                              ? kPadding
                              : outer * axis.*image + at);
      }
    }
  }
  return offsets;
}

// Adds each row of `columns`, the rows being `row_stride` apart, to one plane
// of `images`.
template <typename T>
void Scatter(const T* columns, int64_t row_stride,
             const std::vector<int64_t>& offsets, int64_t planes,
             int64_t plane_size, T* images) {
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      if (offsets[i] != kPadding)
        images[plane * plane_size + offsets[i]] +=
            columns[plane * row_stride + i];
    }
  }
}

// The operands of a convolution, and the result so far.
class Convolution {
 public:
  Convolution(const ConvGeometry& geometry, const RunContext& context,
              int bias_input)
      : kernel(Sizes(geometry.axes, &WindowAxis::kernel)),
        taps(NumElements(kernel)),
        input_size(NumElements(Sizes(geometry.axes, &WindowAxis::input))),
        output_size(NumElements(Sizes(geometry.axes, &WindowAxis::output))),
        x(ReadAs<double>(context.input(0))),
        y(context.output(0).size()),
        geometry_(geometry),
        context_(context),
        weights_(ReadAs<double>(context.input(1))) {
    if (!context.has_input(bias_input)) return;
    const std::vector<double> bias = ReadAs<double>(context.input(bias_input));
    for (int64_t plane = 0; plane < geometry.batch * geometry.output_channels;
         ++plane) {
      std::fill_n(y.begin() + plane * output_size, output_size,
                  bias[plane % geometry.output_channels]);
    }
  }

  // result [N, M, width] += one tap's weights * columns [N, C, width].
  void MixChannels(int64_t tap, bool transposed, const double* columns,
                   int64_t width, double* result) const {
    const int64_t rows = geometry_.output_channels / geometry_.group;
    const int64_t depth = geometry_.input_channels / geometry_.group;
    std::vector<double> matrix(rows * depth);
    for (int64_t group = 0; group < geometry_.group; ++group) {
      for (int64_t m = 0; m < rows; ++m) {
        for (int64_t c = 0; c < depth; ++c) {
          matrix[m * depth + c] =
              weights_[(group * rows * depth +
                        (transposed ? c * rows + m : m * depth + c)) *
                           taps +
                       tap];
        }
      }
      for (int64_t n = 0; n < geometry_.batch; ++n) {
        const int64_t block = n * geometry_.group + group;
        MultiplyAdd(context_, rows, depth, width, matrix.data(),
                    columns + block * depth * width,
                    result + block * rows * width);
      }
    }
  }

  // Calls `body` for each tap, and then writes the output.
  absl::Status Run(
      absl::FunctionRef<void(int64_t tap, ShapeView index)> body) const {
    Shape index(kernel.size());
    for (int64_t tap = 0; tap < taps && !weights_.empty();
         ++tap, NextIndex(kernel, index)) {
      ABSL_RETURN_IF_ERROR(context_.CheckCancelled());
      body(tap, index);
    }
    WriteFrom(y, context_.output(0));
    return absl::OkStatus();
  }

  const Shape kernel;
  const int64_t taps;
  const int64_t input_size;
  const int64_t output_size;
  const std::vector<double> x;
  std::vector<double> y;

 private:
  const ConvGeometry& geometry_;
  const RunContext& context_;
  const std::vector<double> weights_;
};

// Room for one value per channel and position, or an error if that is too much.
absl::StatusOr<Tensor> AllocateColumns(int64_t batch, int64_t channels,
                                       int64_t positions) {
  return Tensor::Allocate(DataType::kDouble, {batch, channels, positions});
}

absl::Status RunConv(const ConvOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry g,
                        op.Geometry(context.shape(0), context.shape(1)));
  Convolution conv(g, context, 2);
  ABSL_ASSIGN_OR_RETURN(
      const Tensor columns,
      AllocateColumns(g.batch, g.input_channels, conv.output_size));
  return conv.Run([&](int64_t tap, ShapeView index) {
    const std::vector<int64_t> offsets =
        TapOffsets(g.axes, index, &WindowAxis::output, &WindowAxis::input);
    double* next = columns.mutable_data<double>();
    for (int64_t plane = 0; plane < g.batch * g.input_channels; ++plane) {
      for (int64_t offset : offsets)
        *next++ =
            offset == kPadding ? 0 : conv.x[plane * conv.input_size + offset];
    }
    conv.MixChannels(tap, false, columns.data<double>(), conv.output_size,
                     conv.y.data());
  });
}

absl::Status RunDepthwiseConv(const DepthwiseConvOp& op, RunContext& context) {
  return RunConv(op.AsConv(context), context);
}

absl::Status RunConvTranspose(const ConvTransposeOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry g,
                        op.Geometry(context.shape(0), context.shape(1)));
  Convolution conv(g, context, 2);
  ABSL_ASSIGN_OR_RETURN(
      const Tensor columns,
      AllocateColumns(g.batch, g.output_channels, conv.input_size));
  return conv.Run([&](int64_t tap, ShapeView index) {
    std::fill_n(columns.mutable_data<double>(), columns.size(), 0);
    conv.MixChannels(tap, true, conv.x.data(), conv.input_size,
                     columns.mutable_data<double>());
    Scatter(columns.data<double>(), conv.input_size,
            TapOffsets(g.axes, index, &WindowAxis::input, &WindowAxis::output),
            g.batch * g.output_channels, conv.output_size, conv.y.data());
  });
}

absl::Status RunDeformConv(const DeformConvOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry g,
                        op.conv.Geometry(context.shape(0), context.shape(1)));
  Convolution conv(g, context, 3);
  ABSL_ASSIGN_OR_RETURN(
      const Tensor columns,
      AllocateColumns(g.batch, g.input_channels, conv.output_size));
  const std::vector<double> shifts = ReadAs<double>(context.input(2));
  const std::vector<double> mask = context.has_input(4)
                                       ? ReadAs<double>(context.input(4))
                                       : std::vector<double>();
  const Shape outputs = Sizes(g.axes, &WindowAxis::output);
  const int64_t rank = std::ssize(outputs);
  const int64_t group_channels = g.input_channels / op.offset_group;
  Stencil stencil;
  return conv.Run([&](int64_t tap, ShapeView index) {
    for (int64_t group = 0; group < g.batch * op.offset_group; ++group) {
      const int64_t row = group * conv.taps + tap;
      Shape position(rank);
      for (int64_t i = 0; i < conv.output_size;
           ++i, NextIndex(outputs, position)) {
        stencil.Reset();
        for (int64_t a = 0; a < rank; ++a) {
          stencil.AddLinearAxis(
              g.axes[a].input,
              static_cast<double>(g.axes[a].At(position[a], index[a])) +
                  shifts[(row * rank + a) * conv.output_size + i]);
        }
        const double factor =
            mask.empty() ? 1 : mask[row * conv.output_size + i];
        for (int64_t plane = group * group_channels;
             plane < (group + 1) * group_channels; ++plane) {
          columns.mutable_data<double>()[plane * conv.output_size + i] =
              factor * stencil.Apply(conv.x.data() + plane * conv.input_size);
        }
      }
    }
    conv.MixChannels(tap, false, columns.data<double>(), conv.output_size,
                     conv.y.data());
  });
}

// Adds `columns` to `images`, which have the shapes of Col2Im's input and
// output.
template <typename T>
void Fold(const WindowAxes& axes, const RunContext& context, const T* columns,
          T* images) {
  const Shape kernel = Sizes(axes, &WindowAxis::kernel);
  const int64_t taps = NumElements(kernel);
  const int64_t positions = context.input(0).dim(2);
  const int64_t planes = context.output(0).dim(0) * context.output(0).dim(1);
  Shape index(kernel.size());
  for (int64_t tap = 0; tap < taps; ++tap, NextIndex(kernel, index)) {
    Scatter(columns + tap * positions, taps * positions,
            TapOffsets(axes, index, &WindowAxis::output, &WindowAxis::input),
            planes, context.output(0).size() / planes, images);
  }
}

// For types that have no conversions. Strings concatenate.
template <typename T>
void FoldInPlace(const WindowAxes& axes, const RunContext& context) {
  std::fill_n(context.output(0).mutable_data<T>(), context.output(0).size(),
              T());
  Fold(axes, context, context.input(0).data<T>(),
       context.output(0).mutable_data<T>());
}

template <typename T>
void FoldAs(const WindowAxes& axes, const RunContext& context) {
  std::vector<T> images(context.output(0).size());
  Fold(axes, context, ReadAs<T>(context.input(0)).data(), images.data());
  WriteFrom(images, context.output(0));
}

absl::Status RunCol2Im(const Col2ImOp& op, RunContext& context) {
  ABSL_ASSIGN_OR_RETURN(const WindowAxes axes, op.Axes(context));
  switch (context.type(0)) {
    case DataType::kString:
      FoldInPlace<std::string>(axes, context);
      break;
    case DataType::kComplex64:
      FoldInPlace<std::complex<float>>(axes, context);
      break;
    case DataType::kComplex128:
      FoldInPlace<std::complex<double>>(axes, context);
      break;
    default:
      (IsInteger(context.type(0)) ? FoldAs<uint64_t> : FoldAs<double>)(axes,
                                                                       context);
  }
  return absl::OkStatus();
}

}  // namespace

void AddConvolutionKernels(KernelTable& table) {
  table.Add(RunConv);
  table.Add(RunDepthwiseConv);
  table.Add(RunConvTranspose);
  table.Add(RunDeformConv);
  table.Add(RunCol2Im);
}

}  // namespace ortolan::reference
