#include "runtime/exec/row_chain.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/base/memory.h"

namespace ortolan {
namespace {

using Links = absl::Span<const RowLink>;
using Ranges = absl::InlinedVector<IndexRange, 8>;

constexpr int64_t kMostLinks = 8;
// Where two threads' rows meet, both compute those that their windows share.
constexpr double kMostRepeatedWork = 0.08;

// The part of the second-level cache that a block's buffers may fill.
int64_t CacheBytes() {
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20) /
      2;
  return bytes;
}

int64_t RowsOf(const RowLink& link) {
  return link.output.size() / link.output.dim(-1);
}
int64_t RowBytes(const RowLink& link) {
  return link.output.dim(-1) * ElementSize(link.output.type());
}

// The rows of each link's output that `rows` of the last one's depend on.
Ranges RowsNeeded(Links links, IndexRange rows) {
  Ranges needed(links.size());
  needed.back() = rows;
  for (int i = static_cast<int>(links.size()); i-- > 0;) {
    const RowStep& step = links[i].step;
    for (const auto [input, distance] : links[i].sources) {
      if (distance > i || needed[i].size() <= 0) continue;
      const IndexRange read =
          input == 0 && step.window ? step.window(needed[i]) : needed[i];
      IndexRange& hull = needed[i - distance];
      if (read.size() <= 0) continue;
      hull = hull.size() <= 0 ? read
                              : IndexRange{std::min(hull.begin, read.begin),
                                           std::max(hull.end, read.end)};
    }
  }
  return needed;
}

// The fewest blocks whose buffers fit the cache, if the steps stay efficient.
std::optional<std::vector<int64_t>> CutIntoBlocks(Links links, int threads) {
  const int64_t rows = RowsOf(links.back());
  int64_t unit = 1;
  for (const RowLink& link : links) {
    if (RowsOf(link) == rows) unit = std::max(unit, link.step.row_unit);
  }
  const int64_t units = CeilDiv(rows, unit);
  const auto amid = [&](int64_t count) {
    const int64_t begin = (units - count) / 2 * unit;
    return IndexRange{begin, std::min(begin + count * unit, rows)};
  };

  const int64_t share = CeilDiv(units, threads);
  const Ranges shared = RowsNeeded(links, amid(share));
  double flops = 0;
  double busiest = 0;
  for (size_t i = 0; i < links.size(); ++i) {
    flops += links[i].flops;
    busiest += links[i].flops * shared[i].size() / RowsOf(links[i]);
  }
  if (busiest * threads > flops * (1 + kMostRepeatedWork)) return std::nullopt;

  for (int64_t count = share; count > 0; count -= CeilDiv(count, 8)) {
    const Ranges needed = RowsNeeded(links, amid(count));
    int64_t bytes = 0;
    for (size_t i = 0; i < links.size(); ++i) {
      if (static_cast<double>(RowsOf(links[i])) * count / units <
          links[i].step.least_rows)
        return std::nullopt;
      if (i + 1 < links.size()) bytes += needed[i].size() * RowBytes(links[i]);
    }
    if (bytes > CacheBytes()) continue;
    const int64_t blocks = std::min(CeilDiv(share, count) * threads, units);
    std::vector<int64_t> bounds = {0};
    for (int64_t i = 0; i < blocks; ++i)
      bounds.push_back(
          std::min(SplitSpread(units, blocks, i).end * unit, rows));
    return bounds;
  }
  return std::nullopt;
}

}  // namespace

bool OutgrowsCache(size_t bytes, int threads) {
  return static_cast<int64_t>(bytes / threads) > CacheBytes() / 2;
}

std::vector<RowChain::Choice> RowChain::Choose(Links run, int threads) {
  std::vector<Choice> choices;
  for (int64_t end = std::ssize(run); end > 1;) {
    // What a chain that starts at link `i` leaves in memory, and need not.
    const auto left_behind = [&](int64_t i) -> size_t {
      return i > 0 && i - 1 + run[i - 1].reach < end
                 ? run[i - 1].output.byte_size()
                 : 0;
    };
    Choice best = {{end - 1, end}};
    for (int64_t begin = end - 2;
         left_behind(begin + 1) > 0 && end - begin <= kMostLinks; --begin) {
      std::optional<std::vector<int64_t>> bounds =
          CutIntoBlocks(run.subspan(begin, end - begin), threads);
      if (!bounds) break;
      if (left_behind(begin) <= left_behind(best.links.begin))
        best = {{begin, end}, *std::move(bounds)};
    }
    end = best.links.begin;
    if (best.links.size() > 1) choices.push_back(std::move(best));
  }
  return choices;
}

RowChain::RowChain(Links run, Choice choice, int threads)
    : links_(run.begin() + choice.links.begin, run.begin() + choice.links.end),
      bounds_(std::move(choice.bounds)),
      lanes_(threads) {
  std::vector<int64_t> most_rows(links_.size());
  for (size_t block = 0; block + 1 < bounds_.size(); ++block) {
    const Ranges needed =
        RowsNeeded(links_, {bounds_[block], bounds_[block + 1]});
    for (size_t i = 0; i < links_.size(); ++i)
      most_rows[i] = std::max(most_rows[i], needed[i].size());
  }
  size_t& bytes = thread_scratch_bytes_;
  for (const RowLink& link : links_)
    bytes = std::max(bytes, link.step.scratch_bytes);
  for (size_t i = 0; i + 1 < links_.size(); ++i) {
    buffer_offsets_.push_back(bytes = RoundUp(bytes, kAlignment));
    bytes += most_rows[i] * RowBytes(links_[i]) + RowStep::kReadableBytes;
  }
}

size_t RowChain::retained_bytes() const {
  constexpr size_t kBytesPerStation = 512;
  return bounds_.size() * sizeof(int64_t) +
         links_.size() * (lanes_.size() + 1) * kBytesPerStation;
}

void RowChain::Connect(absl::Span<const Value* const> inputs, Value* output) {
  const int index = static_cast<int>(lanes_[0].stations.size());
  for (Lane& lane : lanes_) {
    const auto view = [&](const Value& pattern, int link) {
      return lane.views.emplace_back(std::make_unique<Value>(pattern), link)
          .first.get();
    };
    Station& station = lane.stations.emplace_back();
    station.inputs.assign(inputs.begin(), inputs.end());
    for (const auto [input, distance] : links_[index].sources) {
      if (distance <= index)
        station.inputs[input] = view(*inputs[input], index - distance);
    }
    station.output =
        index + 1 < std::ssize(links_) ? view(*output, index) : output;
  }
}

void RowChain::Run(const RunContext& context) {
  for (Lane& lane : lanes_) {
    for (Station& station : lane.stations) station.held = {};
  }
  context.ParallelFor(std::ssize(bounds_) - 1, [&](int64_t block, int thread) {
    RunBlock({bounds_[block], bounds_[block + 1]},
             context.thread_scratch(thread), lanes_[thread]);
  });
}

void RowChain::RunBlock(IndexRange rows, std::byte* scratch, Lane& lane) const {
  const Ranges needed = RowsNeeded(links_, rows);
  // Steps address a buffer as they would the whole tensor.
  for (const auto& [view, link] : lane.views) {
    view->tensor().Rebind(scratch + buffer_offsets_[link] -
                          needed[link].begin * RowBytes(links_[link]));
  }
  for (size_t i = 0; i < links_.size(); ++i) {
    Station& station = lane.stations[i];
    IndexRange missing = needed[i];
    const IndexRange held = std::exchange(station.held, needed[i]);
    if (held.begin <= missing.begin && missing.begin < held.end) {
      // The windows of the block before covered these too.
      const int64_t kept = std::min(held.end, missing.end) - missing.begin;
      const int64_t row_bytes = RowBytes(links_[i]);
      std::byte* buffer = scratch + buffer_offsets_[i];
      std::memmove(buffer, buffer + (missing.begin - held.begin) * row_bytes,
                   kept * row_bytes);
      missing.begin += kept;
    }
    if (missing.size() <= 0) continue;
    links_[i].step.run(
        RunContext(Operands(station.inputs, {&station.output, 1}), 1, scratch,
                   0, 0, nullptr),
        missing);
  }
}

}  // namespace ortolan
