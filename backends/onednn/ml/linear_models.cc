// Linear models, support vector machines and distances.

#include "runtime/ops/ml/linear_models.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "backends/onednn/families.h"
#include "backends/onednn/gemm.h"
#include "backends/onednn/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/ml/linear_models.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h.
#include "backends/onednn/vector_math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

// Subtracts before it squares: the shortcut through a product would cancel
// badly for points far from the origin.
template <int kRows>
void DistanceRows(const Product& product, int64_t first_row) {
  constexpr int kVectors = 2;
  const int64_t width = PanelWidth();
  const int64_t depth = product.b.depth;
  const float* a = product.a + first_row * product.a_stride;
  for (int64_t first = 0; first < product.b.columns; first += width) {
    for (int64_t column = first; column < first + width;
         column += kVectors * kFloatLanes) {
      const float* b = product.b.data + first * depth + (column - first);
      Floats sums[kRows][kVectors];
      for (auto& row : sums) row[0] = row[1] = Splat(0);
      for (int64_t k = 0; k < depth; ++k, b += width) {
        HWY_UNROLL(kRows)
        for (int row = 0; row < kRows; ++row) {
          for (int v = 0; v < kVectors; ++v) {
            const Floats difference =
                hn::Sub(Splat(a[row * product.a_stride + k]),
                        hn::LoadU(FloatTag(), b + v * kFloatLanes));
            sums[row][v] = hn::MulAdd(difference, difference, sums[row][v]);
          }
        }
      }
      HWY_UNROLL(kVectors)
      for (int v = 0; v < kVectors; ++v) {
        const int64_t at = column + v * kFloatLanes;
        if (at >= product.b.columns) break;
        HWY_UNROLL(kRows)
        for (int row = 0; row < kRows; ++row)
          StoreUpTo(sums[row][v],
                    product.c + (first_row + row) * product.c_stride + at,
                    product.b.columns - at);
      }
    }
  }
}

// Like Multiply, with squared differences in place of products.
void SquaredDistances(const Product& product, bool take_root) {
  constexpr int kRows = 4;
  int64_t row = 0;
  for (; row + kRows <= product.rows; row += kRows)
    DistanceRows<kRows>(product, row);
  for (; row < product.rows; ++row) DistanceRows<1>(product, row);
  for (row = 0; take_root && row < product.rows; ++row) {
    float* values = product.c + row * product.c_stride;
    ForEachVector(product.b.columns, [&](int64_t i, int64_t count) HWY_ATTR {
      StoreUpTo(hn::Sqrt(LoadUpTo(values + i, count)), values + i, count);
    });
  }
}

// Turns products, or squared distances for kRbf, into the kernel's values.
void ApplySvmKernel(const SvmOp& op, float* values, int64_t size) {
  const auto map = [&](auto function) HWY_ATTR {
    ForEachVector(size, [&](int64_t i, int64_t count) HWY_ATTR {
      StoreUpTo(function(LoadUpTo(values + i, count)), values + i, count);
    });
  };
  const Floats gamma = Splat(op.gamma);
  const Floats offset = Splat(op.offset);
  if (op.kernel == SvmOp::Kernel::kRbf) {
    map([&](Floats x) HWY_ATTR { return Exp(hn::Mul(x, hn::Neg(gamma))); });
  } else if (op.kernel == SvmOp::Kernel::kSigmoid) {
    map([&](Floats x) HWY_ATTR { return Tanh(hn::MulAdd(x, gamma, offset)); });
  } else if (op.kernel == SvmOp::Kernel::kPolynomial) {
    map([&, degree = static_cast<int>(op.degree)](Floats x) HWY_ATTR {
      Floats power = Splat(1);
      for (int i = 0; i < degree; ++i)
        power = hn::Mul(power, hn::MulAdd(x, gamma, offset));
      return power;
    });
  }
}

void ApplyLogistic(float* values, int64_t size) {
  ForEachBundle(size, [&](int64_t i, auto count) HWY_ATTR {
    StoreUpTo(
        Splat(1) / (Exp(wide::Neg(LoadUpTo(values + i, count))) + Splat(1)),
        values + i, count);
  });
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {
namespace {

HWY_EXPORT(ApplyLogistic);
HWY_EXPORT(ApplySvmKernel);
HWY_EXPORT(SquaredDistances);

// Rows are scored this many at a time.
constexpr int64_t kBlockRows = 12;

// Packs `count` points of `features` floats as the columns of a matrix.
absl::StatusOr<PackedMatrix> PackPoints(const float* points, int64_t count,
                                        int64_t features,
                                        const KernelRequest& request) {
  return PackedMatrix::Pack({points, 1, features}, features, count,
                            request.options().threads);
}

// Calls `block(product, rows, thread)` for each block of input 0's rows. The
// product is of those rows by `points`, into the thread's scratch memory.
template <typename Block>
absl::Status ForEachBlock(const RunContext& context, const Panels& points,
                          Block block) {
  const Tensor& x = context.input(0);
  context.ParallelRanges(
      SampleCount(x), points.columns * (points.depth / 8 + 4),
      [&](IndexRange rows, int thread) {
        for (int64_t first = rows.begin; first < rows.end;
             first += kBlockRows) {
          const IndexRange some = {first,
                                   std::min(first + kBlockRows, rows.end)};
          block(Product{.a = x.data<float>() + first * points.depth,
                        .a_stride = points.depth,
                        .rows = some.size(),
                        .b = points,
                        .c = context.thread_scratch<float>(thread),
                        .c_stride = points.columns},
                some, thread);
        }
      });
  return absl::OkStatus();
}

Kernel KernelOf(std::function<absl::Status(RunContext&)> run,
                size_t thread_scratch_bytes) {
  return {.prepare = [run = std::move(run),
                      thread_scratch_bytes](const PrepareContext&) {
    return Step{.run = run, .thread_scratch_bytes = thread_scratch_bytes};
  }};
}

// Like Multiply, for a dense result. `points` holds the right-hand columns.
void MultiplyByDots(const Product& product, const float* points) {
  const int64_t depth = product.b.depth;
  const int64_t columns = product.b.columns;
  // Several sums at once hide each other's latency.
  if (columns == 1)
    MultiplyVector(points, {product.a, 1, depth}, depth, product.rows,
                   product.c);
  for (int64_t row = 0; row < product.rows; ++row) {
    float* scores = product.c + row * columns;
    if (columns > 1)
      MultiplyVector(product.a + row * depth, {points, 1, depth}, depth,
                     columns, scores);
    std::transform(scores, scores + columns, product.bias, scores, std::plus());
  }
}

absl::StatusOr<Kernel> CreateLinearModel(const LinearModelOp& op,
                                         const KernelRequest& request) {
  const int64_t columns = op.scoring.raw_columns;
  // A panel that is mostly padding loses to long dot products.
  const bool by_dots = op.features >= 64 && 2 * columns <= PanelWidth();
  PackedMatrix weights = {.panels = {nullptr, op.features, columns}};
  if (!by_dots) {
    ABSL_ASSIGN_OR_RETURN(weights, PackPoints(op.coefficients.data(), columns,
                                              op.features, request));
  }
  // The logistic function is applied afterwards, to whole vectors of scores.
  Scoring scoring = op.scoring;
  const int scores_output = scoring.is_classifier();
  const bool logistic = scoring.transform == PostTransform::kLogistic &&
                        request.output_type(scores_output) == DataType::kFloat;
  if (logistic) scoring.transform = PostTransform::kNone;
  const auto run = [=, &op](RunContext& context) -> absl::Status {
    ABSL_RETURN_IF_ERROR(ForEachBlock(
        context, weights.panels, [&](Product product, IndexRange rows, int) {
          product.bias = op.intercepts.data();
          by_dots ? MultiplyByDots(product, op.coefficients.data())
                  : Multiply(product);
          scoring.Write(product.c, product.c_stride, rows, context);
        }));
    if (logistic && context.has_output(scores_output)) {
      const Tensor& scores = context.output(scores_output);
      context.ParallelRanges(scores.size(), 2, [&](IndexRange range, int) {
        HWY_DYNAMIC_DISPATCH(ApplyLogistic)(
            scores.mutable_data<float>() + range.begin, range.size());
      });
    }
    return absl::OkStatus();
  };
  return KernelOf(run, kBlockRows * columns * sizeof(float));
}

absl::StatusOr<Kernel> CreateSvm(const SvmOp& op,
                                 const KernelRequest& request) {
  if (op.kernel == SvmOp::Kernel::kPolynomial &&
      !(op.degree >= 0 && op.degree <= 32 &&
        op.degree == std::floor(op.degree))) {
    return Unsupported("the degree is not a small whole number");
  }
  const int64_t count = op.vector_count();
  ABSL_ASSIGN_OR_RETURN(
      const PackedMatrix vectors,
      PackPoints(op.vectors.data(), count, op.features, request));
  const size_t float_bytes =
      RoundUp((kBlockRows * count + op.coefficient_rows()) * sizeof(float),
              sizeof(double));
  const auto run = [&op, vectors, count, float_bytes](RunContext& context) {
    return ForEachBlock(
        context, vectors.panels,
        [&](const Product& product, IndexRange rows, int thread) {
          op.kernel == SvmOp::Kernel::kRbf
              ? HWY_DYNAMIC_DISPATCH(SquaredDistances)(product, false)
              : Multiply(product);
          HWY_DYNAMIC_DISPATCH(ApplySvmKernel)(op, product.c,
                                               rows.size() * count);
          float* const sums = product.c + kBlockRows * count;
          auto* const workspace = reinterpret_cast<double*>(
              context.thread_scratch(thread) + float_bytes);
          for (int64_t row = 0; row < rows.size(); ++row) {
            double* next = workspace;
            for (const IndexRange& some : op.classes) {
              MultiplyVector(product.c + row * count + some.begin,
                             {op.coefficients.data() + some.begin, 1, count},
                             some.size(), op.coefficient_rows(), sums);
              next = std::copy_n(sums, op.coefficient_rows(), next);
            }
            op.Write(workspace, rows.begin + row, context);
          }
        });
  };
  return KernelOf(run, float_bytes + op.workspace_size() * sizeof(double));
}

absl::StatusOr<Kernel> CreateDistances(const DistancesOp& op,
                                       const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(request.RequireType(0, DataType::kFloat));
  const Tensor* b = request.constant(1);
  if (b == nullptr || b->rank() != 2 || b->size() == 0)
    return Unsupported("the second input is not a constant matrix");
  ABSL_ASSIGN_OR_RETURN(
      const PackedMatrix points,
      PackPoints(b->data<float>(), b->dim(0), b->dim(1), request));
  Kernel kernel = SimpleKernel([&op, points](RunContext& context) {
    return ForEachBlock(
        context, points.panels, [&](Product product, IndexRange rows, int) {
          product.c = context.output(0).mutable_data<float>() +
                      rows.begin * product.c_stride;
          HWY_DYNAMIC_DISPATCH(SquaredDistances)(product, !op.squared);
        });
  });
  kernel.absorbed_inputs = InputMask(1);
  return kernel;
}

}  // namespace

void AddLinearModelKernels(KernelTable& table) {
  table.Add(CreateDistances);
  table.Add(CreateLinearModel);
  table.Add(CreateSvm);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
