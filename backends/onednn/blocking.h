#ifndef ORTOLAN_BACKENDS_ONEDNN_BLOCKING_H_
#define ORTOLAN_BACKENDS_ONEDNN_BLOCKING_H_

#include <cstdint>

#include "runtime/base/arithmetic.h"

namespace ortolan::onednn {

// Cuts a product into blocks that fit the cache and spread evenly over threads.
// Consecutive blocks share the larger operand, so each thread reads only its
// own part of that.
class Blocking {
 public:
  struct Block {
    IndexRange rows;
    IndexRange columns;
  };

  // `gathered` means that each block of rows is first copied out, at full
  // depth. `converted` means that each block converts its rows anew.
  Blocking(int64_t rows, int64_t depth, int64_t columns, int threads,
           bool gathered = false, bool converted = false);

  int64_t count() const { return row_blocks_ * column_blocks_; }
  Block operator[](int64_t index) const;
  int64_t most_rows() const;
  // How many threads the work is worth.
  int threads() const { return threads_; }

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t row_unit_;
  int64_t panel_width_;
  int threads_;
  bool by_rows_;
  int64_t row_blocks_;
  int64_t column_blocks_;
};

// The fewest rows at a time that repay reading this many weights.
int64_t LeastRowsFor(int64_t weights);

// How many of `threads` a job of this many multiply-adds is worth.
int UsefulThreads(double multiply_adds, int threads);

}  // namespace ortolan::onednn

#endif  // ORTOLAN_BACKENDS_ONEDNN_BLOCKING_H_
