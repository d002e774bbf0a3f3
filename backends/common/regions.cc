// RoiAlign and MaxRoiPool.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "backends/common/families.h"
#include "runtime/ops/detection.h"

namespace ortolan::common {
namespace {

template <typename T>
absl::Status CheckRegion(const T* box, float scale, double sample,
                         int64_t batch) {
  if (!(sample >= 0 && sample < static_cast<double>(batch)))
    return Invalid("a region lies in sample ", sample, ", but the batch has ",
                   batch);
  for (int i = 0; i < 4; ++i) {
    if (!(std::abs(box[i] * scale) < 0x1p31))
      return Invalid("a region has the coordinate ", box[i],
                     ", which is out of range");
  }
  return absl::OkStatus();
}

template <typename T>
T MaxOrNan(T a, T b) {
  return a >= b || std::isnan(a) ? a : b;
}

// The pixels that a region's bins read along one axis.
template <typename T>
class BinTaps {
 public:
  struct Tap {
    int64_t index;
    T weight;
  };

  void Build(const RoiAlignOp& op, T low, T high, int64_t bins, int64_t size) {
    const T shift = op.half_pixel ? 0.5 : 0;
    const T start = low * op.spatial_scale - shift;
    const T extent = high * op.spatial_scale - shift - start;
    const T bin_size = (op.half_pixel ? extent : std::max<T>(extent, 1)) /
                       static_cast<T>(bins);
    points_ =
        op.sampling_ratio > 0
            ? op.sampling_ratio
            : std::max<int64_t>(static_cast<int64_t>(std::ceil(bin_size)), 0);
    taps_.clear();
    starts_.assign(1, 0);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double origin = start + static_cast<double>(bin) * bin_size;
      const double step =
          bin_size / static_cast<double>(std::max<int64_t>(points_, 1));
      // A huge box has far more points than the image has pixels: skip those
      // outside.
      const bool skips = op.sampling_ratio == 0 && step > 0.25;
      for (int64_t i = skips ? static_cast<int64_t>(
                                   std::max(0.0, (-1 - origin) / step - 1))
                             : 0;
           i < points_; ++i) {
        const double x = origin + (static_cast<double>(i) + 0.5) * step;
        if (x >= -1 && x <= static_cast<double>(size) && size > 0)
          AddPoint(x, size, !op.maximum);
        if (skips && x > static_cast<double>(size)) break;
      }
      starts_.push_back(taps_.size());
    }
  }

  absl::Span<const Tap> Of(int64_t bin) const {
    return {taps_.data() + starts_[bin], starts_[bin + 1] - starts_[bin]};
  }
  // Per bin, those outside the image included.
  int64_t points() const { return points_; }
  // For maxima, whose taps are not merged: whether the bin has points, all in
  // the image.
  bool IsInside(int64_t bin) const {
    return points_ > 0 && std::ssize(Of(bin)) == 2 * points_;
  }

 private:
  void AddPoint(double x, int64_t size, bool merge) {
    x = std::clamp(x, 0.0, static_cast<double>(size - 1));
    const auto below = static_cast<int64_t>(x);
    const auto fraction = static_cast<T>(x - static_cast<double>(below));
    for (const Tap tap : {Tap{below, 1 - fraction},
                          Tap{std::min(below + 1, size - 1), fraction}}) {
      const auto recent =
          taps_.end() -
          std::min<size_t>(merge ? 2 : 0, taps_.size() - starts_.back());
      const auto same =
          std::ranges::find(recent, taps_.end(), tap.index, &Tap::index);
      if (same == taps_.end()) {
        taps_.push_back(tap);
      } else {
        same->weight += tap.weight;
      }
    }
  }

  std::vector<Tap> taps_;
  std::vector<size_t> starts_;
  int64_t points_ = 0;
};

template <typename T>
T LargestInBin(const BinTaps<T>& rows, int64_t i, const BinTaps<T>& columns,
               int64_t j, const T* image, int64_t width) {
  // A point outside the image counts as zero.
  T result = rows.IsInside(i) && columns.IsInside(j)
                 ? -std::numeric_limits<T>::infinity()
                 : 0;
  for (const auto& row : rows.Of(i)) {
    for (const auto& column : columns.Of(j))
      result = MaxOrNan(result, row.weight * column.weight *
                                    image[row.index * width + column.index]);
  }
  return result;
}

// Several planes at once share the walk through the taps.
template <int kPlanes, typename T>
void AlignPlanes(const RoiAlignOp& op, const BinTaps<T>& rows,
                 const BinTaps<T>& columns, const T* images, int64_t pixels,
                 int64_t width, T* y) {
  const T points = std::max<T>(
      static_cast<T>(rows.points()) * static_cast<T>(columns.points()), 1);
  const int64_t bins = op.height * op.width;
  for (int64_t i = 0; i < op.height; ++i) {
    for (int64_t j = 0; j < op.width; ++j, ++y) {
      if (op.maximum) {
        for (int p = 0; p < kPlanes; ++p)
          y[p * bins] =
              LargestInBin(rows, i, columns, j, images + p * pixels, width);
        continue;
      }
      T sums[kPlanes] = {};
      for (const auto& row : rows.Of(i)) {
        for (const auto& column : columns.Of(j)) {
          const T* pixel = images + row.index * width + column.index;
          for (int p = 0; p < kPlanes; ++p)
            sums[p] += row.weight * column.weight * pixel[p * pixels];
        }
      }
      for (int p = 0; p < kPlanes; ++p) y[p * bins] = sums[p] / points;
    }
  }
}

template <typename T>
absl::Status AlignRegions(const RoiAlignOp& op, const RunContext& context) {
  const Tensor& x = context.input(0);
  const T* boxes = context.input(1).data<T>();
  const absl::Span<const int64_t> samples = context.input(2).span<int64_t>();
  for (size_t i = 0; i < samples.size(); ++i)
    ABSL_RETURN_IF_ERROR(CheckRegion(boxes + 4 * i, op.spatial_scale,
                                     static_cast<double>(samples[i]),
                                     x.dim(0)));
  constexpr int kTogether = 8;
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.dim(2) * x.dim(3);
  const int64_t bins = op.height * op.width;
  context.ParallelRanges(
      std::ssize(samples), 16 * channels * bins,
      [&](IndexRange regions, int /*thread*/) {
        BinTaps<T> rows;
        BinTaps<T> columns;
        for (int64_t region = regions.begin; region < regions.end; ++region) {
          const T* box = boxes + 4 * region;
          columns.Build(op, box[0], box[2], op.width, x.dim(3));
          rows.Build(op, box[1], box[3], op.height, x.dim(2));
          for (int64_t c = 0; c < channels;) {
            const bool several = c + kTogether <= channels;
            (several ? AlignPlanes<kTogether, T>
                     : AlignPlanes<1, T>)(op, rows, columns,
                                          x.data<T>() +
                                              (samples[region] * channels + c) *
                                                  pixels,
                                          pixels, x.dim(3),
                                          context.output(0).mutable_data<T>() +
                                              (region * channels + c) * bins);
            c += several ? kTogether : 1;
          }
        }
      });
  return absl::OkStatus();
}

// The pixels of one of a region's bins along one axis.
IndexRange BinOf(double low, double high, int64_t bin, int64_t bins,
                 int64_t size) {
  const double first = std::round(low);
  const float bin_size =
      static_cast<float>(std::max(std::round(high) - first + 1, 1.0)) /
      static_cast<float>(bins);
  auto pixel = [&](float offset) {
    return std::clamp<int64_t>(static_cast<int64_t>(first + offset), 0, size);
  };
  return {pixel(std::floor(static_cast<float>(bin) * bin_size)),
          pixel(std::ceil(static_cast<float>(bin + 1) * bin_size))};
}

template <typename T>
absl::Status PoolRegions(const MaxRoiPoolOp& op, const RunContext& context) {
  const Tensor& x = context.input(0);
  const int64_t bins = op.height * op.width;
  for (int64_t region = 0; region < context.shape(1)[0]; ++region) {
    const T* box = context.input(1).data<T>() + 5 * region + 1;
    ABSL_RETURN_IF_ERROR(CheckRegion(box, op.spatial_scale, box[-1], x.dim(0)));
    for (int64_t bin = 0; bin < bins; ++bin) {
      const IndexRange rows =
          BinOf(box[1] * op.spatial_scale, box[3] * op.spatial_scale,
                bin / op.width, op.height, x.dim(2));
      const IndexRange columns =
          BinOf(box[0] * op.spatial_scale, box[2] * op.spatial_scale,
                bin % op.width, op.width, x.dim(3));
      for (int64_t c = 0; c < x.dim(1); ++c) {
        const T* image =
            x.data<T>() + (static_cast<int64_t>(box[-1]) * x.dim(1) + c) *
                              x.dim(2) * x.dim(3);
        T result = rows.size() > 0 && columns.size() > 0
                       ? -std::numeric_limits<T>::infinity()
                       : 0;
        for (int64_t i = rows.begin; i < rows.end; ++i) {
          for (int64_t j = columns.begin; j < columns.end; ++j)
            result = MaxOrNan(result, image[i * x.dim(3) + j]);
        }
        context.output(0)
            .mutable_data<T>()[(region * x.dim(1) + c) * bins + bin] = result;
      }
    }
  }
  return absl::OkStatus();
}

absl::Status RunRoiAlign(const RoiAlignOp& op, RunContext& context) {
  return context.type(0) == DataType::kFloat
             ? AlignRegions<float>(op, context)
             : AlignRegions<double>(op, context);
}

absl::Status RunMaxRoiPool(const MaxRoiPoolOp& op, RunContext& context) {
  return context.type(0) == DataType::kFloat ? PoolRegions<float>(op, context)
                                             : PoolRegions<double>(op, context);
}

}  // namespace

void AddRegionKernels(KernelTable& table) {
  table.Add(RunRoiAlign);
  table.Add(RunMaxRoiPool);
}

}  // namespace ortolan::common
