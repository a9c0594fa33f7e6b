#include "engine/graph/edge_change.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace aethergraph {
namespace {

// Sorts by row with a stable LSD radix sort, over only the bits that the
// largest row uses.
void SortByRow(std::vector<EdgeChange>& changes) {
  constexpr int kBits = 11;
  constexpr NodeId kMask = (1 << kBits) - 1;
  const int width =
      std::bit_width(std::ranges::max(changes, {}, &EdgeChange::row).row);
  std::vector<EdgeChange> sorted(changes.size());
  for (int shift = 0; shift < width; shift += kBits) {
    std::array<uint32_t, kMask + 1> starts = {};
    for (const EdgeChange& change : changes) {
      ++starts[change.row >> shift & kMask];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const EdgeChange& change : changes) {
      sorted[starts[change.row >> shift & kMask]++] = change;
    }
    changes.swap(sorted);
  }
}

}  // namespace

std::vector<EdgeChange> SortedChanges(std::span<const int64_t> rows,
                                      std::span<const int64_t> neighbors) {
  std::vector<EdgeChange> changes(rows.size());
  for (uint32_t i = 0; i < rows.size(); ++i) {
    changes[i] = {static_cast<NodeId>(rows[i]),
                  static_cast<NodeId>(neighbors[i]), i};
  }
  constexpr size_t kWorthARadixSort = 256;
  if (changes.size() < kWorthARadixSort) {
    std::ranges::sort(changes);
    return changes;
  }
  SortByRow(changes);
  for (std::span<EdgeChange> rest = changes; !rest.empty();) {
    const size_t length = RunLength(rest);
    if (length > 1) std::ranges::sort(rest.first(length));
    rest = rest.subspan(length);
  }
  return changes;
}

}  // namespace aethergraph
