#include "backends/onednn/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/common/elements.h"

namespace ortolan::onednn {
namespace {

// Whether `axes` write `bytes` consecutive bytes, in several pieces.
bool WritesOneBlock(absl::Span<const CopyAxis> axes, int64_t unit,
                    int64_t bytes) {
  int64_t written = unit;
  for (const CopyAxis& axis : axes) {
    if (axis.size > 1 && axis.to_step >= bytes) return false;
    written *= axis.size;
  }
  return written == bytes && written > unit;
}

}  // namespace

StridedCopy::StridedCopy(ShapeView shape, ShapeView strides,
                         size_t element_size)
    : unit_(element_size), bytes_(element_size) {
  // From the innermost axis outwards, merging each that continues the last.
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    const int64_t step = strides[i] * static_cast<int64_t>(element_size);
    if (axes_.empty() && step == unit_) {
      unit_ *= shape[i];
    } else if (!axes_.empty() &&
               step == axes_.back().from_step * axes_.back().size) {
      axes_.back().size *= shape[i];
    } else {
      axes_.push_back({shape[i], step, bytes_});
    }
    bytes_ *= shape[i];
  }
  while (axes_.size() < 2) axes_.push_back({});
  std::reverse(axes_.begin(), axes_.end());
  ChoosePlane();
}

void StridedCopy::ChoosePlane() {
  const auto rows = axes_.end() - 2;
  const CopyAxis columns = axes_.back();
  const bool scalar_unit =
      unit_ <= 8 && std::has_single_bit(static_cast<uint64_t>(unit_));
  if (columns.from_step == 0 && columns.size >= 16 && scalar_unit) {
    method_ = Method::kFill;
    return;
  }
  // Reading along the source's own innermost axis uses each cache line whole.
  const auto dense = std::find_if(
      axes_.begin(), rows + 1,
      [&](const CopyAxis& axis) { return axis.from_step == unit_; });
  if (dense > rows || unit_ >= 64) return;
  std::rotate(dense, dense + 1, rows + 1);
  if (scalar_unit) method_ = Method::kTranspose;
}

void StridedCopy::RunAxes(absl::Span<const CopyAxis> axes, int64_t unit,
                          const std::byte* from, std::byte* to) const {
  const CopyAxis outer = axes[0];
  if (outer.from_step == 0 && outer.size > 1 &&
      WritesOneBlock(axes.subspan(1), unit, outer.to_step)) {
    // The repeats are copies of the first.
    Axes first(axes.begin(), axes.end());
    first[0].size = 1;
    RunAxes(first, unit, from, to);
    CopyUnits({{}, {outer.size - 1, 0, outer.to_step}, outer.to_step}, to,
              to + outer.to_step);
  } else if (axes.size() > 2) {
    for (int64_t i = 0; i < outer.size; ++i)
      RunAxes(axes.subspan(1), unit, from + i * outer.from_step,
              to + i * outer.to_step);
  } else if (method_ == Method::kFill) {
    for (int64_t i = 0; i < outer.size; ++i)
      FillBytes(to + i * outer.to_step, axes[1].size,
                from + i * outer.from_step, unit);
  } else if (method_ == Method::kTranspose) {
    TransposeUnits({outer, axes[1], unit}, from, to);
  } else {
    CopyUnits({outer, axes[1], unit}, from, to);
  }
}

void StridedCopy::Run(const void* from, void* to) const {
  RunAxes(axes_, unit_, static_cast<const std::byte*>(from),
          static_cast<std::byte*>(to));
}

void StridedCopy::Run(const void* from, void* to,
                      const RunContext& context) const {
  const auto* source = static_cast<const std::byte*>(from);
  auto* destination = static_cast<std::byte*>(to);
  // Small units cost more per byte.
  const int64_t cost = std::max(CopyCost(bytes_), bytes_ / unit_ / 2);
  if (context.threads() == 1 || cost < 1024) return Run(from, to);

  // Threads share the outermost axis that divides well, or else the longest.
  auto cut =
      std::find_if(axes_.begin(), axes_.end(), [&](const CopyAxis& axis) {
        const bool in_tiles =
            method_ == Method::kTranspose && &axis >= &axes_.back() - 1;
        return in_tiles ? axis.size >= 16 * context.threads()
                        : axis.size % context.threads() == 0 ||
                              axis.size >= 4 * context.threads();
      });
  if (cut == axes_.end() && unit_ >= 4096) {
    return context.ParallelRanges(
        CeilDiv(unit_, 64), CopyCost(bytes_ / unit_ * 64),
        [&](IndexRange lines, int) {
          const int64_t begin = lines.begin * 64;
          RunAxes(axes_, std::min(lines.end * 64, unit_) - begin,
                  source + begin, destination + begin);
        });
  }
  if (cut == axes_.end())
    cut = std::ranges::max_element(axes_, {}, &CopyAxis::size);
  context.ParallelRanges(
      cut->size, CeilDiv(cost, cut->size), [&](IndexRange range, int) {
        Axes part = axes_;
        part[cut - axes_.begin()].size = range.size();
        RunAxes(part, unit_, source + range.begin * cut->from_step,
                destination + range.begin * cut->to_step);
      });
}

}  // namespace ortolan::onednn
