// Ungrouped convolution of one or two spatial axes, as a product of patches and
// weights or by Winograd's method. Both read the same packed weights.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/onednn/blocking.h"
#include "backends/onednn/channels_last.h"
#include "backends/onednn/families.h"
#include "backends/onednn/line_winograd.h"
#include "backends/onednn/planar_conv.h"
#include "backends/onednn/product_steps.h"
#include "backends/onednn/winograd.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_pool.h"

namespace ortolan::onednn {
namespace {

// Panels whose rows run over the taps, and within each over the input channels.
absl::StatusOr<PackedMatrix> PackFilters(const Tensor& weights, int threads) {
  const int64_t filters = weights.dim(0);
  const int64_t channels = weights.dim(1);
  const int64_t depth = weights.size() / filters;
  const int64_t taps = depth / channels;
  if (taps == 1)
    return PackedMatrix::Pack({weights.data<float>(), 1, depth}, depth, filters,
                              threads);

  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<void> storage,
      AllocateBytes(PanelsSize(depth, filters) * sizeof(float)));
  auto* packed = static_cast<float*>(storage.get());
  const int64_t width = PanelWidth();
  std::vector<std::vector<float>> buffers(threads);
  ParallelFor(UsefulThreads(8.0 * weights.size(), threads),
              CeilDiv(filters, width), [&](int64_t panel, int thread) {
                const int64_t first = panel * width;
                std::vector<float>& by_channel = buffers[thread];
                by_channel.resize(depth * width);
                PackPanels({weights.data<float>() + first * depth, 1, depth},
                           depth, std::min(width, filters - first),
                           by_channel.data());
                for (int64_t tap = 0; tap < taps; ++tap) {
                  PackPanels({by_channel.data() + tap * width, taps * width, 1},
                             channels, width,
                             packed + first * depth + tap * channels * width);
                }
              });
  return PackedMatrix{{packed, depth, filters}, std::move(storage)};
}

Step WinogradStep(const Plane& plane, const Winograd& winograd, Panels weights,
                  Epilogue epilogue) {
  const size_t epilogue_bytes = epilogue.scratch_bytes();
  const auto run = [=, epilogue = std::move(epilogue)](RunContext& context) {
    const Epilogue::Run tail = epilogue.Begin(context);
    winograd.Run(context,
                 {context.input(0).data<float>(), weights, BiasOf(context),
                  tail.finish(), tail.raw()},
                 context.scratch<float>() + epilogue_bytes / sizeof(float));
    tail.AllBlocks(context, plane.batch * plane.output_pixels(),
                   plane.output_channels);
    tail.End(context);
    return absl::OkStatus();
  };
  return {.run = run,
          .scratch_bytes = epilogue_bytes + winograd.scratch_bytes(),
          .thread_scratch_bytes = winograd.thread_scratch_bytes()};
}

Step LineStep(const LineWinograd& winograd, Panels weights, Epilogue epilogue) {
  const size_t epilogue_bytes = epilogue.scratch_bytes();
  const auto run = [=, epilogue = std::move(epilogue)](RunContext& context) {
    const Epilogue::Run tail = epilogue.Begin(context);
    winograd.Run(context, weights, tail,
                 context.scratch<float>() + epilogue_bytes / sizeof(float));
    tail.End(context);
    return absl::OkStatus();
  };
  return {.run = run,
          .scratch_bytes = epilogue_bytes + winograd.scratch_bytes(),
          .thread_scratch_bytes = winograd.thread_scratch_bytes()};
}

absl::StatusOr<Step> PrepareConv(const ChannelsLastConvOp& op, Panels weights,
                                 const PrepareContext& context) {
  ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry, op.Geometry(context));
  ABSL_ASSIGN_OR_RETURN(const Shape shape, op.RawShape(context));
  const Plane plane(geometry);
  const std::optional<Winograd> winograd =
      Winograd::IfFaster(plane, context.threads());
  const std::optional<LineWinograd> lines =
      LineWinograd::IfFaster(plane, context.threads());
  if (!lines && !winograd)
    return ProductSteps(op, context, shape, weights, plane).Whole();
  Epilogue epilogue(op.epilogue, context, shape);
  Step step =
      lines ? LineStep(*lines, weights, std::move(epilogue))
            : WinogradStep(plane, *winograd, weights, std::move(epilogue));
  step.flops = FlopsOf(geometry);
  return step;
}

std::optional<RowStep> PrepareConvRows(const ChannelsLastConvOp& op,
                                       Panels weights,
                                       const PrepareContext& context) {
  const Plane plane(*op.Geometry(context));
  if (Winograd::IfFaster(plane, context.threads()) ||
      LineWinograd::IfFaster(plane, context.threads()))
    return std::nullopt;
  return ProductSteps(op, context, *op.RawShape(context), weights, plane)
      .ByRows(context);
}

absl::StatusOr<Kernel> CreateConv(const ChannelsLastConvOp& op,
                                  const KernelRequest& request) {
  const Tensor& filters = *request.constant(1);
  if (op.conv.group != 1 || filters.rank() > 4)
    return Unsupported("it is grouped or has over two spatial axes");
  ABSL_ASSIGN_OR_RETURN(PackedMatrix weights,
                        PackFilters(filters, request.options().threads));
  // Waveform generators amplify rounding errors several hundred times.
  if (filters.rank() == 3) weights.panels.piece_depth = 64;
  // Winograd's method in float is faster than the direct one in bfloat16.
  const bool direct =
      filters.size() == filters.dim(0) * filters.dim(1) ||
      std::ranges::any_of(op.conv.window.strides,
                          [](int64_t stride) { return stride != 1; });
  if (direct) {
    ABSL_ASSIGN_OR_RETURN(weights,
                          std::move(weights).ForProducts(request.options()));
  }
  return Kernel{.prepare =
                    [&op, weights](const PrepareContext& context) {
                      return PrepareConv(op, weights.panels, context);
                    },
                .absorbed_inputs = InputMask(1),
                .prepare_rows =
                    [&op, weights](const PrepareContext& context) {
                      return PrepareConvRows(op, weights.panels, context);
                    }};
}

}  // namespace

void AddConvKernels(KernelTable& table) {
  table.Add(CreateConv);
  table.Add(CreatePlanarConv);
}

}  // namespace ortolan::onednn
