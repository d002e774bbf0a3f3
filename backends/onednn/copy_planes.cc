#include "backends/onednn/copy_planes.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/onednn/copy_planes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ortolan::onednn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each of these moves one unit. The short ones avoid a call to memcpy.

template <size_t kBytes>
struct MoveExactly {
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, kBytes);
  }
};

// For kBytes to 2 * kBytes, as two moves that may overlap.
template <size_t kBytes>
struct MoveEnds {
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + unit - kBytes, from + unit - kBytes, kBytes);
  }
  int64_t unit;
};

// For more than 64 bytes.
struct MoveLines {
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    if (unit > 1024) {
      std::memcpy(to, from, unit);
      return;
    }
    const auto move = [&](int64_t at) HWY_ATTR {
      const hn::CappedTag<uint8_t, 64> d;
      for (size_t i = 0; i < 64; i += hn::Lanes(d)) {
        hn::StoreU(
            hn::LoadU(d, reinterpret_cast<const uint8_t*>(from + at + i)), d,
            reinterpret_cast<uint8_t*>(to + at + i));
      }
    };
    for (int64_t at = 0; at < unit - 64; at += 64) move(at);
    move(unit - 64);
  }
  int64_t unit;
};

template <typename Body>
HWY_INLINE void WithMove(int64_t unit, Body body) {
  if (unit > 64) return body(MoveLines{unit});
  if (unit > 32) return body(MoveEnds<32>{unit});
  if (unit > 16) return body(MoveEnds<16>{unit});
  if (unit > 8) return body(MoveEnds<8>{unit});
  if (unit == 8) return body(MoveExactly<8>());
  if (unit > 4) return body(MoveEnds<4>{unit});
  if (unit == 4) return body(MoveExactly<4>());
  if (unit > 1) return body(MoveEnds<2>{unit});
  if (unit == 1) return body(MoveExactly<1>());
}

template <typename Move>
HWY_INLINE void MovePlane(CopyAxis rows, CopyAxis columns,
                          const std::byte* from, std::byte* to, Move move) {
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* source = from + row * rows.from_step;
    std::byte* destination = to + row * rows.to_step;
    for (int64_t column = 0; column < columns.size; ++column) {
      move(source + column * columns.from_step,
           destination + column * columns.to_step);
    }
  }
}

void CopyUnitsImpl(const CopyPlane& plane, const std::byte* from,
                   std::byte* to) {
  WithMove(plane.unit, [&](auto move) HWY_ATTR {
    MovePlane(plane.rows, plane.columns, from, to, move);
  });
}

void GatherUnitsImpl(const CopyAxis& rows, const int64_t* offsets,
                     int64_t count, int64_t unit, const std::byte* from,
                     std::byte* to) {
  WithMove(unit, [=](auto move) HWY_ATTR {
    for (int64_t row = 0; row < rows.size; ++row) {
      const std::byte* source = from + row * rows.from_step;
      std::byte* destination = to + row * rows.to_step;
      for (int64_t i = 0; i < count; ++i)
        move(source + offsets[i], destination + i * unit);
    }
  });
}

// A unit may be less aligned than its size, so memory is read as bytes.
template <class D>
HWY_INLINE hn::Vec<D> LoadBytes(D d, const std::byte* from) {
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(),
                                  reinterpret_cast<const uint8_t*>(from)));
}

// A tile has 16 bytes' worth of rows, and a vector's worth of columns.
template <typename T, size_t kVectorBytes>
struct Tile {
  using D = hn::CappedTag<T, kVectorBytes / sizeof(T)>;
  static constexpr int64_t kUnit = sizeof(T);
  static constexpr int64_t kRows = 16 / sizeof(T);
  static constexpr int64_t kColumns = hn::MaxLanes(D());

  // Transposes within each 16-byte block, by repeated perfect shuffles.
  static HWY_INLINE void Transpose(const std::byte* from, int64_t from_step,
                                   std::byte* to, int64_t to_step) {
    const D d;
    hn::Vec<D> v[kRows];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows; ++i) {
      if constexpr (kColumns == kRows) {
        v[i] = LoadBytes(d, from + i * from_step);
      } else {
        const hn::Half<D> half;
        v[i] = hn::Combine(d, LoadBytes(half, from + (i + kRows) * from_step),
                           LoadBytes(half, from + i * from_step));
      }
    }
    HWY_UNROLL(4)
    for (int round = 1; round < kRows; round *= 2) {
      hn::Vec<D> shuffled[kRows];
      HWY_UNROLL(8)
      for (int i = 0; i < kRows / 2; ++i) {
        shuffled[2 * i] = hn::InterleaveLower(d, v[i], v[i + kRows / 2]);
        shuffled[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kRows / 2]);
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kRows; ++i) v[i] = shuffled[i];
    }
    const hn::Repartition<uint8_t, D> bytes;
    HWY_UNROLL(16)
    for (int i = 0; i < kRows; ++i)
      hn::StoreU(hn::BitCast(bytes, v[i]), bytes,
                 reinterpret_cast<uint8_t*>(to + i * to_step));
  }
};

// Goes along a line's worth of rows for each group of columns, so that it reads
// each source line once. The last tiles of each axis overlap their neighbours.
template <class Tile>
HWY_INLINE void TransposeBlock(CopyAxis rows, CopyAxis columns,
                               const std::byte* from, std::byte* to) {
  for (int64_t c = 0; c < columns.size; c += Tile::kColumns) {
    const int64_t column = std::min(c, columns.size - Tile::kColumns);
    for (int64_t r = 0; r < rows.size; r += Tile::kRows) {
      const int64_t row = std::min(r, rows.size - Tile::kRows);
      Tile::Transpose(from + column * columns.from_step + row * Tile::kUnit,
                      columns.from_step,
                      to + row * rows.to_step + column * Tile::kUnit,
                      rows.to_step);
    }
  }
}

template <class Tile>
bool TryTiles(CopyAxis rows, CopyAxis columns, const std::byte* from,
              std::byte* to) {
  if (rows.size < Tile::kRows || columns.size < Tile::kColumns) return false;
  constexpr int64_t kBandBytes = 256;
  constexpr int64_t kBand = kBandBytes / Tile::kUnit;
  constexpr int64_t kLine = 64 / Tile::kUnit;
  constexpr int64_t kPanel = 256;
  // Rows this far apart evict each other, so they are put together in a buffer.
  const bool staged = rows.to_step % 1024 == 0;
  alignas(64) std::byte buffer[kLine * kBandBytes];
  for (int64_t panel = 0; panel < rows.size; panel += kPanel) {
    for (int64_t c = 0; c < columns.size; c += kBand) {
      const int64_t column = std::min(c, columns.size - Tile::kColumns);
      const int64_t width = std::min(kBand, columns.size - column);
      for (int64_t r = panel; r < std::min(panel + kPanel, rows.size);
           r += kLine) {
        const int64_t row = std::min(r, rows.size - Tile::kRows);
        const int64_t height = std::min(kLine, rows.size - row);
        std::byte* block = to + row * rows.to_step + column * Tile::kUnit;
        TransposeBlock<Tile>(
            {height, Tile::kUnit, staged ? kBandBytes : rows.to_step},
            {width, columns.from_step, Tile::kUnit},
            from + column * columns.from_step + row * Tile::kUnit,
            staged ? buffer : block);
        if (staged)
          CopyUnitsImpl(
              {{}, {height, kBandBytes, rows.to_step}, width * Tile::kUnit},
              buffer, block);
      }
    }
  }
  return true;
}

// Between kPlanes planes that lie `step` apart and their interleaved form. The
// compiler turns these loops into shuffles.
template <typename T, int kPlanes, bool kInterleave>
void Weave(int64_t count, int64_t step, const std::byte* HWY_RESTRICT from,
           std::byte* HWY_RESTRICT to) {
  _Pragma("clang loop vectorize(assume_safety)") for (int64_t i = 0; i < count;
                                                      ++i) {
    HWY_UNROLL(4)
    for (int plane = 0; plane < kPlanes; ++plane) {
      const int64_t apart = plane * step + i * sizeof(T);
      const int64_t woven = (i * kPlanes + plane) * sizeof(T);
      std::memcpy(to + (kInterleave ? woven : apart),
                  from + (kInterleave ? apart : woven), sizeof(T));
    }
  }
}

template <typename T, bool kInterleave>
bool TryWeave(int64_t planes, int64_t count, int64_t step,
              const std::byte* from, std::byte* to) {
  if (planes == 2) Weave<T, 2, kInterleave>(count, step, from, to);
  if (planes == 3) Weave<T, 3, kInterleave>(count, step, from, to);
  if (planes == 4) Weave<T, 4, kInterleave>(count, step, from, to);
  return planes >= 2 && planes <= 4;
}

template <typename T>
void Transpose(const CopyPlane& plane, const std::byte* from, std::byte* to) {
  const auto [rows, columns, unit] = plane;
  if (TryTiles<Tile<T, 32>>(rows, columns, from, to)) return;
  if (rows.to_step == columns.size * unit &&
      TryWeave<T, true>(columns.size, rows.size, columns.from_step, from, to))
    return;
  if (columns.from_step == rows.size * unit &&
      TryWeave<T, false>(rows.size, columns.size, rows.to_step, from, to))
    return;
  if (TryTiles<Tile<T, 16>>(rows, columns, from, to)) return;
  MovePlane(rows, columns, from, to, MoveExactly<sizeof(T)>());
}

void TransposeUnitsImpl(const CopyPlane& plane, const std::byte* from,
                        std::byte* to) {
  if (plane.unit == 4) return Transpose<uint32_t>(plane, from, to);
  if (plane.unit == 1) return Transpose<uint8_t>(plane, from, to);
  if (plane.unit == 2) return Transpose<uint16_t>(plane, from, to);
  Transpose<uint64_t>(plane, from, to);
}

}  // namespace
}  // namespace ortolan::onednn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ortolan::onednn {

HWY_EXPORT(CopyUnitsImpl);
HWY_EXPORT(GatherUnitsImpl);
HWY_EXPORT(TransposeUnitsImpl);

void CopyUnits(const CopyPlane& plane, const std::byte* from, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(CopyUnitsImpl)(plane, from, to);
}

void TransposeUnits(const CopyPlane& plane, const std::byte* from,
                    std::byte* to) {
  HWY_DYNAMIC_DISPATCH(TransposeUnitsImpl)(plane, from, to);
}

void GatherUnits(const CopyAxis& rows, const int64_t* offsets, int64_t count,
                 int64_t unit, const std::byte* from, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(GatherUnitsImpl)(rows, offsets, count, unit, from, to);
}

}  // namespace ortolan::onednn
#endif  // HWY_ONCE
