// The two-dimensional inner loops of StridedCopy.

#ifndef ORTOLAN_BACKENDS_ONEDNN_COPY_PLANES_H_
#define ORTOLAN_BACKENDS_ONEDNN_COPY_PLANES_H_

#include <cstddef>
#include <cstdint>

namespace ortolan::onednn {

// Steps are in bytes.
struct CopyAxis {
  int64_t size = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

// A grid of units, each `unit` consecutive bytes.
struct CopyPlane {
  CopyAxis rows;
  CopyAxis columns;
  int64_t unit = 0;
};

// Copies any plane, column by column within each row.
void CopyUnits(const CopyPlane& plane, const std::byte* from, std::byte* to);

// For units of 1, 2, 4 or 8 bytes that are consecutive from row to row in the
// source, and from column to column in the destination.
void TransposeUnits(const CopyPlane& plane, const std::byte* from,
                    std::byte* to);

// Copies the units at `offsets`, in bytes from `from`, to consecutive places.
// Does so once for each of `rows`.
void GatherUnits(const CopyAxis& rows, const int64_t* offsets, int64_t count,
                 int64_t unit, const std::byte* from, std::byte* to);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_COPY_PLANES_H_
