// Convolutions on oneDNN: grouped, three-dimensional and transposed ones, and
// those whose weights are not constant.

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "backends/onednn/channels_last.h"
#include "backends/onednn/dnnl_runtime.h"
#include "backends/onednn/families.h"
#include "runtime/base/fork_guard.h"
#include "runtime/base/memory.h"

namespace ortolan::onednn {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
constexpr auto kF32 = dnnl::memory::data_type::f32;

struct Form {
  bool transposed = false;
  bool channels_last = false;
};

Dims ToDims(ShapeView shape) { return {shape.begin(), shape.end()}; }

Desc ImageDesc(const Shape& shape, Form form) {
  const int rank = static_cast<int>(shape.size());
  const Shape strides =
      form.channels_last
          ? Permute(ContiguousStrides(Permute(shape, ToChannelsLast(rank))),
                    ToChannelsFirst(rank))
          : ContiguousStrides(shape);
  return {ToDims(shape), kF32, ToDims(strides)};
}

// As [groups, outputs, inputs, kernel...], without the first if there is one
// group.
Desc PlainWeightsDesc(Shape shape, int64_t group, Form form) {
  shape[0] /= group;
  if (group > 1) shape.insert(shape.begin(), group);
  Shape strides = ContiguousStrides(shape);
  if (form.transposed) {
    std::swap(shape[group > 1], shape[(group > 1) + 1]);
    std::swap(strides[group > 1], strides[(group > 1) + 1]);
  }
  return {ToDims(shape), kF32, ToDims(strides)};
}

class Convolution {
 public:
  // Without `stored`, the weights are read as each run finds them.
  static absl::StatusOr<std::shared_ptr<Convolution>> Make(
      const ConvGeometry& geometry, Form form, WeightLayouts* stored,
      const PrepareContext& context) {
    // oneDNN locks its cache of primitives, and `stored` its layouts.
    const ForkGuard fork_guard;
    auto conv =
        std::shared_ptr<Convolution>(new Convolution(context.threads()));
    const Desc plain = PlainWeightsDesc(context.shape(1), geometry.group, form);
    const dnnl::primitive_desc description = Describe(
        geometry, form,
        stored != nullptr
            ? Desc(plain.get_dims(), kF32, dnnl::memory::format_tag::any)
            : plain,
        context.has_input(2));
    conv->primitive_ = dnnl::primitive(description);
    conv->scratch_bytes_ = description.scratchpad_desc().get_size();
    const auto unbound = [](const Desc& desc) {
      return dnnl::memory(desc, Engine(), DNNL_MEMORY_NONE);
    };
    conv->arguments_ = {
        {DNNL_ARG_SRC, unbound(description.src_desc(0))},
        {DNNL_ARG_DST, unbound(description.dst_desc(0))},
        {DNNL_ARG_SCRATCHPAD, unbound(description.scratchpad_desc())}};
    if (context.has_input(2))
      conv->arguments_[DNNL_ARG_BIAS] = unbound(description.weights_desc(1));
    conv->stores_weights_ = stored != nullptr;
    ABSL_ASSIGN_OR_RETURN(
        conv->arguments_[DNNL_ARG_WEIGHTS],
        stored != nullptr
            ? stored->Get(description.weights_desc(0), conv->stream_)
            : unbound(plain));
    return conv;
  }

  size_t scratch_bytes() const { return scratch_bytes_; }

  void Run(const RunContext& context, float* y, std::byte* scratch) {
    const auto bind = [this](int argument, void* data) {
      arguments_[argument].set_data_handle(data);
    };
    bind(DNNL_ARG_SRC, context.input(0).mutable_data());
    bind(DNNL_ARG_DST, y);
    bind(DNNL_ARG_SCRATCHPAD, scratch);
    if (!stores_weights_)
      bind(DNNL_ARG_WEIGHTS, context.input(1).mutable_data());
    if (context.has_input(2))
      bind(DNNL_ARG_BIAS, context.input(2).mutable_data());
    stream_.Execute(primitive_, arguments_);
  }

 private:
  explicit Convolution(int threads) : stream_(threads) {}

  static dnnl::primitive_desc Describe(const ConvGeometry& geometry, Form form,
                                       const Desc& weights, bool has_bias) {
    Shape input = {geometry.batch, geometry.input_channels};
    Dims strides;
    Dims dilations;
    Dims before;
    Dims after;
    for (const WindowAxis& axis : geometry.axes) {
      input.push_back(axis.input);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation - 1);
      before.push_back(axis.pad_begin);
      after.push_back(form.transposed
                          ? (axis.input - 1) * axis.stride + axis.extent() -
                                axis.pad_begin - axis.output
                          : axis.pad_end);
    }
    const Desc x = ImageDesc(input, form);
    const Desc y = ImageDesc(geometry.output_shape(), form);
    const Desc bias = has_bias ? Desc({geometry.output_channels}, kF32,
                                      dnnl::memory::format_tag::a)
                               : Desc();
    constexpr auto kInference = dnnl::prop_kind::forward_inference;
    if (form.transposed) {
      return dnnl::deconvolution_forward::primitive_desc(
          Engine(), kInference, dnnl::algorithm::deconvolution_direct, x,
          weights, bias, y, strides, dilations, before, after,
          DefaultAttributes());
    }
    return dnnl::convolution_forward::primitive_desc(
        Engine(), kInference, dnnl::algorithm::convolution_direct, x, weights,
        bias, y, strides, dilations, before, after, DefaultAttributes());
  }

  Stream stream_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  size_t scratch_bytes_ = 0;
  bool stores_weights_ = false;
};

// oneDNN does nothing for an empty input, whose result is the bias.
void FillWithBias(const ConvGeometry& geometry, Form form, const float* bias,
                  float* y) {
  const int64_t run =
      form.channels_last
          ? 1
          : NumElements(Sizes(geometry.axes, &WindowAxis::output));
  const int64_t size = NumElements(geometry.output_shape());
  for (int64_t i = 0; i < size; ++i)
    y[i] = bias != nullptr ? bias[i / run % geometry.output_channels] : 0;
}

absl::StatusOr<Step> Prepare(const ConvGeometry& geometry, Form form,
                             const Formula& formula, WeightLayouts* stored,
                             const PrepareContext& context) {
  constexpr size_t kPrimitiveBytes = 64 << 10;
  const Shape shape = geometry.output_shape();
  const Epilogue epilogue(
      formula, context,
      form.channels_last ? Permute(shape, ToChannelsLast(shape.size())) : shape,
      Epilogue::Use::kAtEnd);
  std::shared_ptr<Convolution> conv;
  if (context.input(0).size() > 0) {
    ABSL_ASSIGN_OR_RETURN(conv,
                          Convolution::Make(geometry, form, stored, context));
  }
  return Step{.run =
                  [=](RunContext& context) {
                    const Epilogue::Run tail = epilogue.Begin(context);
                    if (conv != nullptr) {
                      conv->Run(context, tail.raw(),
                                context.scratch() + epilogue.scratch_bytes());
                    } else {
                      FillWithBias(geometry, form, BiasOf(context), tail.raw());
                    }
                    tail.End(context);
                    return absl::OkStatus();
                  },
              .scratch_bytes = epilogue.scratch_bytes() +
                               (conv != nullptr ? conv->scratch_bytes() : 0),
              .retained_bytes = kPrimitiveBytes,
              .flops = form.transposed
                           ? 2.0 * context.input(0).size() *
                                 context.input(1).size() /
                                 std::max<int64_t>(geometry.input_channels, 1)
                           : FlopsOf(geometry)};
}

absl::StatusOr<Kernel> Create(
    const KernelRequest& request, const Window& window, int64_t group,
    Form form, Formula epilogue,
    std::function<absl::StatusOr<ConvGeometry>(const Operands&)> geometry_of) {
  constexpr int kMostAxes = 3;
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  const Tensor* weights = request.constant(1);
  const int axes = weights != nullptr ? weights->rank() - 2
                                      : static_cast<int>(window.kernel.size());
  if (axes < 1 || axes > kMostAxes)
    return Unsupported("it is not known to have one to three spatial axes");
  std::shared_ptr<WeightLayouts> stored;
  if (weights != nullptr && weights->size() > 0 && group > 0 &&
      weights->dim(0) % group == 0) {
    stored = std::make_shared<WeightLayouts>(
        *weights, PlainWeightsDesc(weights->shape(), group, form));
  }
  return Kernel{
      .prepare = [=](const PrepareContext& context) -> absl::StatusOr<Step> {
        ABSL_ASSIGN_OR_RETURN(const ConvGeometry geometry,
                              geometry_of(context));
        return Prepare(geometry, form, epilogue, stored.get(), context);
      },
      .absorbed_inputs = stored != nullptr ? InputMask(1) : 0};
}

absl::StatusOr<Kernel> CreateChannelsLast(const ChannelsLastConvOp& op,
                                          const KernelRequest& request) {
  return Create(request, op.conv.window, op.conv.group, {.channels_last = true},
                op.epilogue, [&op](const Operands& operands) {
                  return op.Geometry(operands);
                });
}

absl::StatusOr<Kernel> CreatePlain(const ConvOp& op,
                                   const KernelRequest& request) {
  return Create(request, op.window, op.group, {}, {},
                [&op](const Operands& operands) {
                  return op.Geometry(operands.shape(0), operands.shape(1));
                });
}

absl::StatusOr<Kernel> CreateTransposed(const ConvTransposeOp& op,
                                        const KernelRequest& request) {
  if (!op.output_shape.empty() || op.window.auto_pad == AutoPad::kSameUpper ||
      op.window.auto_pad == AutoPad::kSameLower) {
    return Unsupported(
        "its pads depend on the input's size, and may be negative");
  }
  for (size_t i = 0; i < op.output_padding.size(); ++i) {
    if (op.output_padding[i] >=
        (i < op.window.strides.size() ? op.window.strides[i] : 1))
      return Unsupported("its output_padding is a whole stride or more");
  }
  return Create(request, op.window, op.group, {.transposed = true}, {},
                [&op](const Operands& operands) {
                  return op.Geometry(operands.shape(0), operands.shape(1));
                });
}

}  // namespace

void AddDnnlConvKernels(KernelTable& table) {
  table.Add(CreateChannelsLast);
  table.Add(CreatePlain);
  table.Add(CreateTransposed);
}

}  // namespace ortolan::onednn
