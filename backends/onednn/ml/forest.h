// A tree ensemble compiled so that walking it takes no branches.
//
// Each row's features are first turned into keys, unsigned integers in the same
// order, with NaN at whichever end the reader needs. Every test then becomes
// `key > bound`, whose result is added to the position of a pair of children.
// Equality and membership become small searches.

#ifndef ORTOLAN_BACKENDS_ONEDNN_ML_FOREST_H_
#define ORTOLAN_BACKENDS_ONEDNN_ML_FOREST_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/ops/ml/tree_ensemble.h"

namespace ortolan::onednn {

template <typename Real>
struct Forest {
  using Word = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

  // How many walks are in flight. Keys are stored [column][kLanes].
  static constexpr int kLanes = 8;
  // A node is three of `words`, at these offsets from its position. Siblings
  // are interleaved, so their positions differ by one. A leaf reads column 0,
  // whose key is 0, and is its own child; its bound holds its weight, or where
  // its weights are in `dense_weights`.
  static constexpr int kBound = 0;
  static constexpr int kKeyOffset = 2;
  static constexpr int kChildren = 4;
  // Rows of `dense_weights` are padded to multiples of this.
  static constexpr int kWeightGroup = 4;

  struct Column {
    int32_t feature;
    Word nan_key;
  };
  struct Tree {
    Word root;
    // The steps that are worth taking before looking whether walks have ended.
    int32_t blind_steps;
    // The targets that its leaves add to.
    int32_t first_target;
    int32_t targets;
  };

  // Refuses what it cannot hold compactly.
  static absl::StatusOr<Forest> Compile(const TreeEnsembleOp& op);

  // For any number but NaN. Never 0 or the largest Word.
  static Word Key(Real value) {
    constexpr int kSignShift = std::numeric_limits<Word>::digits - 1;
    // Adding zero merges the two zeros.
    const Word bits = std::bit_cast<Word>(value + 0);
    return bits ^ (-(bits >> kSignShift) | Word{1} << kSignShift);
  }

  // From column 1 on.
  std::vector<Column> columns;
  std::vector<Tree> trees;
  std::vector<Word> words;
  std::vector<Real> dense_weights;
};

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_ML_FOREST_H_
