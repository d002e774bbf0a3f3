// 8-bit convolution with channels last. Each output pixel is one row of a
// matrix product, whose input is gathered a block at a time.

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "backends/onednn/families.h"
#include "backends/onednn/quantized/integer_product.h"
#include "runtime/tensor/convert.h"

namespace ortolan::onednn {
namespace {

using enum IntegerProductOp::Input;

// The window at each output pixel in turn, as three axes.
class WindowCursor {
 public:
  using Axes = std::array<WindowAxis, 3>;

  WindowCursor(const Axes& axes, int64_t pixel) : axes_(axes) {
    for (int axis = 2; axis >= 0; --axis) {
      position_[axis] = pixel % axes[axis].output;
      pixel /= axes[axis].output;
    }
    image_ = pixel;
  }

  // How many pixels from this one on have their taps in the same pattern of
  // input and padding. The next row never counts.
  int64_t RunLength() const {
    const WindowAxis& inner = axes_[2];
    const int64_t left = inner.At(position_[2], 0);
    if (left < 0 || left + inner.extent() > inner.input) return 1;
    return std::min((inner.input - inner.extent() - left) / inner.stride + 1,
                    inner.output - position_[2]);
  }

  // `count` is at most RunLength().
  void Advance(int64_t count) {
    position_[2] += count - 1;
    for (int axis = 2; axis >= 0; --axis) {
      if (++position_[axis] < axes_[axis].output) return;
      position_[axis] = 0;
    }
    ++image_;
  }

  // Calls `visit(pixel, count)` for the taps in order. They read `count`
  // neighbours from that pixel of the input on, or padding if it is negative.
  // `join` allows a count above one.
  template <typename Visit>
  void ForEachTap(bool join, Visit visit) const {
    const WindowAxis& inner = axes_[2];
    const int64_t left = inner.At(position_[2], 0);
    const bool whole = join && inner.dilation == 1 && left >= 0 &&
                       left + inner.kernel <= inner.input;
    for (int64_t i = 0; i < axes_[0].kernel; ++i) {
      const int64_t plane = axes_[0].At(position_[0], i);
      for (int64_t j = 0; j < axes_[1].kernel; ++j) {
        const int64_t row = axes_[1].At(position_[1], j);
        const bool inside = plane >= 0 && plane < axes_[0].input && row >= 0 &&
                            row < axes_[1].input;
        const int64_t line =
            inside
                ? ((image_ * axes_[0].input + plane) * axes_[1].input + row) *
                      inner.input
                : 0;
        if (whole) {
          visit(inside ? line + left : -1, inner.kernel);
          continue;
        }
        for (int64_t k = 0; k < inner.kernel; ++k) {
          const int64_t column = left + k * inner.dilation;
          visit(inside && column >= 0 && column < inner.input ? line + column
                                                              : -1,
                1);
        }
      }
    }
  }

 private:
  const Axes axes_;
  std::array<int64_t, 3> position_;
  int64_t image_;
};

// Copies `count` pieces of `size` bytes. Short ones, as in an image's first
// layer, take two overlapping moves each.
void CopyPieces(const uint8_t* from, int64_t from_step, uint8_t* to,
                int64_t to_step, int64_t count, int64_t size) {
  const auto copy = [&](auto half) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + i * to_step, from + i * from_step, half);
      std::memcpy(to + i * to_step + size - half,
                  from + i * from_step + size - half, half);
    }
  };
  if (size >= 8 && size <= 16)
    return copy(std::integral_constant<int64_t, 8>());
  if (size >= 16 && size <= 32)
    return copy(std::integral_constant<int64_t, 16>());
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_step, from + i * from_step, size);
}

class Convolution {
 public:
  static absl::StatusOr<Kernel> Create(const IntegerConvOp& op,
                                       const KernelRequest& request) {
    const Tensor* w = request.constant(kW);
    if (!op.channels_last) return Unsupported("the channels come first");
    if (w == nullptr) return Unsupported("the weights are not constant");
    if (w->rank() < 3 || w->rank() > 5 || w->size() == 0 || op.conv.group < 1 ||
        w->dim(0) % op.conv.group != 0) {
      return Unsupported("the weights have shape ", ShapeString(w->shape()));
    }
    auto self = std::make_shared<Convolution>(op, *w);
    const Tensor* zeros = request.constant(kWZero);
    const bool known_zeros = !request.has_input(kWZero) ||
                             (zeros != nullptr && (zeros->size() == 1 ||
                                                   zeros->size() == w->dim(0)));
    if (self->group_inputs_ == 1 && op.conv.group == w->dim(0) && known_zeros) {
      self->PackDepthwise(*w, zeros, SignFlip(request.type(kX)));
    } else {
      ABSL_RETURN_IF_ERROR(self->PackGroups(*w, request.options().threads));
    }
    return Kernel{.prepare =
                      [self](const PrepareContext& context) {
                        return self->Prepare(context);
                      },
                  .absorbed_inputs = InputMask(kW)};
  }

  Convolution(const IntegerConvOp& op, const Tensor& w)
      : op_(op),
        outputs_(w.dim(0)),
        group_inputs_(w.dim(1)),
        depth_(w.size() / outputs_),
        taps_(depth_ / group_inputs_) {}

 private:
  void PackDepthwise(const Tensor& w, const Tensor* zeros, uint8_t x_flip) {
    const std::vector<int32_t> weights = ReadAs<int32_t>(w);
    const int64_t stride = RoundUp(outputs_, kStripWidth);
    depthwise_.resize((1 + CeilDiv(taps_, 2)) * stride);
    column_sums_.resize(outputs_);
    for (int64_t channel = 0; channel < outputs_; ++channel) {
      const int32_t zero =
          zeros == nullptr
              ? 0
              : ElementAs<int32_t>(*zeros, channel % zeros->size());
      const int64_t place = DepthwisePlace(channel);
      int64_t sum = 0;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const uint32_t weight =
            static_cast<uint16_t>(weights[channel * taps_ + tap] - zero);
        depthwise_[(1 + tap / 2) * stride + place] |=
            static_cast<int32_t>(weight << tap % 2 * 16);
        sum += weights[channel * taps_ + tap];
      }
      column_sums_[channel] = static_cast<int32_t>(
          sum - (w.type() == DataType::kUint8 ? 128 * taps_ : 0));
      // The input is read with its sign, and this makes up for not flipping it.
      depthwise_[place] = static_cast<int32_t>(x_flip * (sum - zero * taps_));
    }
  }

  absl::Status PackGroups(const Tensor& w, int threads) {
    const int64_t columns = outputs_ / op_.conv.group;
    std::vector<uint8_t> channels_last(taps_ > 1 ? columns * depth_ : 0);
    for (int64_t group = 0; group < op_.conv.group; ++group) {
      const uint8_t* weights = w.data<uint8_t>() + group * columns * depth_;
      if (taps_ > 1) {
        uint8_t* next = channels_last.data();
        for (int64_t column = 0, taps = taps_, inputs = group_inputs_;
             column < columns; ++column, weights += depth_) {
          for (int64_t tap = 0; tap < taps; ++tap) {
            for (int64_t channel = 0; channel < inputs; ++channel)
              *next++ = weights[channel * taps + tap];
          }
        }
        weights = channels_last.data();
      }
      ABSL_ASSIGN_OR_RETURN(
          IntegerWeights packed,
          IntegerWeights::Pack({weights, w.type(), depth_, columns, 1, depth_},
                               threads));
      column_sums_.insert(column_sums_.end(), packed.column_sums(),
                          packed.column_sums() + columns);
      groups_.push_back(std::move(packed));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Step> Prepare(const PrepareContext& context) const {
    ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, op_.Geometry(context));
    WindowCursor::Axes axes;
    std::copy_backward(geometry.axes.begin(), geometry.axes.end(), axes.end());
    const int64_t pixels = context.output(0).size() / outputs_;
    Step step = {.scratch_bytes = EpilogueBytes(outputs_),
                 .flops = 2.0 * pixels * outputs_ * depth_};
    if (groups_.empty()) {
      step.scratch_bytes += PaddingBytes(axes);
      step.thread_scratch_bytes =
          DepthwiseSumBytes() + (taps_ + 1) * sizeof(uint8_t*);
      step.run = [this, axes](RunContext& run) {
        return RunDepthwise(axes, run);
      };
      return step;
    }
    const IntegerBlocks blocks(pixels, groups_[0].columns(), depth_,
                               op_.conv.group, context.threads());
    step.thread_scratch_bytes =
        IntegerScratchBytes(blocks.block_rows(), depth_) +
        blocks.block_rows() * depth_;
    step.run = [this, axes, blocks](RunContext& run) {
      return RunGroups(axes, blocks, run);
    };
    return step;
  }

  // Few enough for their sums to stay in the first-level cache.
  int64_t DepthwisePixels() const {
    return CeilDiv(2048, RoundUp(outputs_, kStripWidth));
  }
  size_t DepthwiseSumBytes() const {
    return DepthwisePixels() * RoundUp(outputs_, kStripWidth) * sizeof(int32_t);
  }
  // What a run of pixels reads of a row of padding.
  int64_t PaddingBytes(const WindowCursor::Axes& axes) const {
    return std::clamp<int64_t>(
               axes[2].input, 1,
               SaturatingMul(DepthwisePixels(), axes[2].stride)) *
           outputs_;
  }

  SumEpilogue MakeConvEpilogue(const RunContext& context) const {
    ColumnParameters parameters;
    for (int i : {kWScale, kWZero, kSumBias, kBias})
      parameters[i].step = context.has_input(i) && context.input(i).size() > 1;
    return MakeEpilogue(op_, context, parameters, column_sums_, depth_, 0,
                        context.scratch());
  }

  static uint8_t PaddingByte(const Operands& operands) {
    return operands.has_input(kXZero) ? *operands.input(kXZero).data<uint8_t>()
                                      : 0;
  }

  absl::Status RunDepthwise(const WindowCursor::Axes& axes,
                            const RunContext& context) const {
    const SumEpilogue epilogue = MakeConvEpilogue(context);
    uint8_t* const padding =
        context.scratch<uint8_t>() + EpilogueBytes(outputs_);
    std::fill_n(padding, PaddingBytes(axes), PaddingByte(context));
    const uint8_t* const x = context.input(kX).data<uint8_t>();
    context.ParallelRanges(
        context.output(0).size() / outputs_, outputs_ * CeilDiv(taps_, 4),
        [&](IndexRange pixels, int thread) {
          auto* const taps = reinterpret_cast<const uint8_t**>(
              context.thread_scratch(thread) + DepthwiseSumBytes());
          DepthwiseRun run = {
              .taps = absl::MakeSpan(taps, RoundUp(taps_, 2)),
              .step = std::min(axes[2].stride, axes[2].input) * outputs_,
              .type = context.type(kX),
              .channels = outputs_,
              .weights = depthwise_.data()};
          const int64_t most = DepthwisePixels();
          WindowCursor cursor(axes, pixels.begin);
          for (int64_t pixel = pixels.begin; pixel < pixels.end;
               pixel = run.pixels.end) {
            run.pixels = {pixel, pixel + std::min({cursor.RunLength(), most,
                                                   pixels.end - pixel})};
            const uint8_t** next = taps;
            cursor.ForEachTap(false, [&](int64_t source, int64_t) {
              *next++ = source < 0 ? padding : x + source * outputs_;
            });
            // An odd tap is paired with one that has no weight.
            *next = *taps;
            MultiplyDepthwise(run, epilogue,
                              context.thread_scratch<int32_t>(thread));
            cursor.Advance(run.pixels.size());
          }
        });
    return absl::OkStatus();
  }

  // The windows of these pixels, over one group's channels, as rows. `patches`
  // holds them unless the input will do.
  ByteRows GatherRows(const WindowCursor::Axes& axes, const Operands& operands,
                      int64_t group, IndexRange pixels,
                      uint8_t* patches) const {
    const int64_t channels = operands.shape(kX).back();
    const int64_t inputs = group_inputs_;
    const uint8_t* const x =
        operands.input(kX).data<uint8_t>() + group * inputs;
    const uint8_t flip = SignFlip(operands.type(kX));
    const auto is_identity = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
             axis.input == axis.output;
    };
    if (std::all_of(axes.begin(), axes.end(), is_identity))
      return {x + pixels.begin * channels, channels, flip, pixels};

    const uint8_t padding = PaddingByte(operands);
    const int64_t depth = depth_;
    const int64_t step = std::min(axes[2].stride, axes[2].input) * channels;
    uint8_t* next = patches;
    WindowCursor cursor(axes, pixels.begin);
    for (int64_t left = pixels.size(); left > 0;) {
      const int64_t run = std::min(cursor.RunLength(), left);
      cursor.ForEachTap(channels == inputs, [&](int64_t source, int64_t count) {
        if (source >= 0) {
          CopyPieces(x + source * channels, step, next, depth, run,
                     count * inputs);
        } else {
          for (int64_t i = 0; i < run; ++i)
            std::memset(next + i * depth, padding, count * inputs);
        }
        next += count * inputs;
      });
      next += (run - 1) * depth;
      left -= run;
      cursor.Advance(run);
    }
    return {patches, depth_, flip, pixels};
  }

  absl::Status RunGroups(const WindowCursor::Axes& axes,
                         const IntegerBlocks& blocks,
                         const RunContext& context) const {
    const SumEpilogue epilogue = MakeConvEpilogue(context);
    blocks.Run([&](IndexRange pixels, IndexRange columns, int thread) {
      uint8_t* patches = context.thread_scratch<uint8_t>(thread) +
                         IntegerScratchBytes(blocks.block_rows(), depth_);
      for (int64_t group = 0; group < std::ssize(groups_); ++group) {
        const IntegerWeights& weights = groups_[group];
        MultiplyIntegers(GatherRows(axes, context, group, pixels, patches),
                         weights, columns,
                         SkipColumns(epilogue, group * weights.columns()),
                         context.thread_scratch(thread));
      }
    });
    return absl::OkStatus();
  }

  const IntegerConvOp& op_;
  const int64_t outputs_;
  const int64_t group_inputs_;
  const int64_t depth_;
  const int64_t taps_;
  std::vector<int32_t> column_sums_;
  // One of these two is empty.
  std::vector<IntegerWeights> groups_;
  std::vector<int32_t> depthwise_;
};

}  // namespace

void AddIntegerConvKernels(KernelTable& table) {
  table.Add(Convolution::Create);
}

}  // namespace ortolan::onednn
