// DeformConv in two axes. The samples of a few outputs make one panel, which
// the weights multiply as they are.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/copy_planes.h"
#include "backends/onednn/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/deform_conv.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/onednn/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

using OffsetTag = hn::RebindToSigned<FloatTag>;

// The four pixels round each of a vector of points.
struct Corners {
  Corners(Floats y, Floats x, Floats factor, int32_t height, int32_t width) {
    const OffsetTag di;
    y = Clamp(y, -2, static_cast<float>(height));
    x = Clamp(x, -2, static_cast<float>(width));
    const Floats top = hn::Floor(y);
    const Floats left = hn::Floor(x);
    for (int i = 0; i < 4; ++i) {
      const auto row = hn::ConvertTo(di, top) + hn::Set(di, i >> 1);
      const auto column = hn::ConvertTo(di, left) + hn::Set(di, i & 1);
      const auto within = hn::And(
          hn::And(row < hn::Set(di, height), column < hn::Set(di, width)),
          hn::Or(row, column) >= hn::Zero(di));
      hn::StoreU(hn::IfThenElse(within, row * hn::Set(di, width) + column,
                                hn::Set(di, height * width)),
                 di, pixels[i]);
      hn::StoreU(factor * (i >> 1 ? y - top : Splat(1) - (y - top)) *
                     (i & 1 ? x - left : Splat(1) - (x - left)),
                 FloatTag(), weights[i]);
    }
  }

  // Writes each point's channels as a row padded to whole vectors. `image` has
  // its channels last, and then a pixel of zeros.
  HWY_INLINE void Read(const float* image, int64_t stride, int64_t channels,
                       float* rows) const {
    for (int point = 0; point < kFloatLanes; ++point) {
      for (int64_t c = 0; c < channels; c += kFloatLanes, rows += kFloatLanes) {
        Floats sum = Splat(0);
        Unrolled<4>([&](int i) HWY_ATTR {
          sum = hn::MulAdd(
              Splat(weights[i][point]),
              hn::LoadU(FloatTag(), image + pixels[i][point] * stride + c),
              sum);
        });
        hn::StoreU(sum, FloatTag(), rows);
      }
    }
  }

  int32_t pixels[4][kFloatLanes];
  float weights[4][kFloatLanes];
};

}  // namespace

// Fills a panel whose rows run over all the channels, and within each the taps.
void SamplePanel(const Plane& plane, int64_t offset_groups, int64_t sample,
                 IndexRange outputs, const RunContext& context, float* panel) {
  const int64_t pixels = plane.output_pixels();
  const int64_t channels = plane.input_channels / offset_groups;
  const float* image =
      context.scratch<float>() +
      sample * (plane.input_pixels() + 1) * plane.input_channels;
  float* const rows =
      panel + plane.input_channels * plane.taps() * kPanelFloats;
  for (int64_t first = outputs.begin; first < outputs.begin + kPanelFloats;
       first += kFloatLanes, panel += kFloatLanes) {
    const int64_t count = std::max<int64_t>(outputs.end - first, 0);
    float tops[kFloatLanes];
    float lefts[kFloatLanes];
    for (int i = 0; i < kFloatLanes; ++i) {
      tops[i] = static_cast<float>(
          plane.height.At(std::min(first + i, pixels) / plane.width.output, 0));
      lefts[i] = static_cast<float>(
          plane.width.At((first + i) % plane.width.output, 0));
    }
    for (int64_t group = 0; group < offset_groups; ++group) {
      for (int64_t tap = 0; tap < plane.taps(); ++tap) {
        const int64_t row =
            (sample * offset_groups + group) * plane.taps() + tap;
        const float* shifts =
            context.input(2).data<float>() + 2 * row * pixels + first;
        const int64_t down = tap / plane.width.kernel * plane.height.dilation;
        const int64_t across = tap % plane.width.kernel * plane.width.dilation;
        const Corners corners(
            LoadUpTo(tops, kFloatLanes) + Splat(static_cast<float>(down)) +
                LoadUpTo(shifts, count),
            LoadUpTo(lefts, kFloatLanes) + Splat(static_cast<float>(across)) +
                LoadUpTo(shifts + pixels, count),
            context.has_input(4) ? LoadUpTo(context.input(4).data<float>() +
                                                row * pixels + first,
                                            count)
                                 : Splat(1),
            static_cast<int32_t>(plane.height.input),
            static_cast<int32_t>(plane.width.input));
        corners.Read(image + group * channels, plane.input_channels, channels,
                     rows);
        constexpr int64_t kUnit = sizeof(float);
        TransposeUnits(
            {{channels, kUnit, plane.taps() * kPanelFloats * kUnit},
             {kFloatLanes, RoundUp(channels, kFloatLanes) * kUnit, kUnit},
             kUnit},
            reinterpret_cast<const std::byte*>(rows),
            reinterpret_cast<std::byte*>(
                panel +
                (group * channels * plane.taps() + tap) * kPanelFloats));
      }
    }
  }
}

}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(SamplePanel);

void Convolve(const DeformConvOp& op, const Plane& plane, int64_t sample,
              IndexRange outputs, const RunContext& context, float* panel) {
  HWY_DYNAMIC_DISPATCH(SamplePanel)(plane, op.offset_group, sample, outputs,
                                    context, panel);
  const int64_t pixels = plane.output_pixels();
  float* y = context.output(0).mutable_data<float>() +
             sample * plane.output_channels * pixels + outputs.begin;
  for (int64_t m = 0; m < plane.output_channels; ++m)
    std::fill_n(y + m * pixels, outputs.size(),
                context.has_input(3) ? context.input(3).data<float>()[m] : 0);
  const int64_t filters = plane.output_channels / op.conv.group;
  const int64_t depth = plane.input_channels / op.conv.group * plane.taps();
  for (int64_t group = 0; group < op.conv.group; ++group) {
    Multiply(
        {.a = context.input(1).data<float>() + group * filters * depth,
         .a_stride = depth,
         .rows = filters,
         .b = {panel + group * depth * PanelWidth(), depth, outputs.size()},
         .c = y + group * filters * pixels,
         .c_stride = pixels,
         .accumulate = true});
  }
}

// Copies each image to the scratch memory as Corners reads it, since gathering
// single floats is slow. A vector of zeros follows the last.
void PutChannelsLast(const Plane& plane, const RunContext& context) {
  constexpr int64_t kUnit = sizeof(float);
  const int64_t pixels = plane.input_pixels();
  const int64_t channels = plane.input_channels;
  const int64_t size = pixels * channels;
  context.ParallelRanges(plane.batch, size, [&](IndexRange samples, int) {
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      float* image = context.scratch<float>() + sample * (size + channels);
      if (size > 0) {
        TransposeUnits({{pixels, kUnit, channels * kUnit},
                        {channels, pixels * kUnit, kUnit},
                        kUnit},
                       context.input(0).data() + sample * size * kUnit,
                       reinterpret_cast<std::byte*>(image));
      }
      std::fill_n(image + size, channels, 0);
    }
  });
  std::fill_n(context.scratch<float>() + plane.batch * (size + channels),
              VectorFloats(), 0);
}

absl::StatusOr<Step> Prepare(const DeformConvOp& op,
                             const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                        op.conv.Geometry(context.shape(0), context.shape(1)));
  const Plane plane(geometry);
  if (plane.input_pixels() > std::numeric_limits<int32_t>::max())
    return Unsupported("an image has more than 2^31 pixels");
  const auto run = [&op, plane](RunContext& context) {
    PutChannelsLast(plane, context);
    const int64_t panels = CeilDiv(plane.output_pixels(), PanelWidth());
    context.ParallelRanges(
        plane.batch * panels, context.input(1).size(),
        [&](IndexRange tasks, int thread) {
          for (int64_t task = tasks.begin; task < tasks.end; ++task) {
            const int64_t first = task % panels * PanelWidth();
            Convolve(
                op, plane, task / panels,
                {first, std::min(first + PanelWidth(), plane.output_pixels())},
                context, context.thread_scratch<float>(thread));
          }
        });
    return absl::OkStatus();
  };
  return Step{
      .run = run,
      .scratch_bytes = static_cast<size_t>(
          SaturatingMul(context.input(0).size() +
                            plane.batch * plane.input_channels + VectorFloats(),
                        sizeof(float))),
      .thread_scratch_bytes =
          (PanelsSize(plane.input_channels * plane.taps(), 1) +
           VectorFloats() * RoundUp(plane.input_channels, VectorFloats())) *
          sizeof(float),
      .flops = FlopsOf(geometry)};
}

absl::StatusOr<Kernel> CreateDeformConv(const DeformConvOp& op,
                                        const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  const Tensor* weights = request.constant(1);
  if (weights != nullptr ? weights->rank() != 4
                         : op.conv.window.kernel.size() != 2)
    return Unsupported("it is not known to have two spatial axes");
  return Kernel{.prepare = [&op](const PrepareContext& context) {
    return Prepare(op, context);
  }};
}

}  // namespace

void AddDeformConvKernels(KernelTable& table) { table.Add(CreateDeformConv); }

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
