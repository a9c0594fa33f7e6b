#include "engine/sampling/weighted_draw.h"

#include <algorithm>
#include <bit>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Draws from one row. Call one method, once: it writes offsets within the row
// and returns their number.
class WeightedRow {
 public:
  WeightedRow(std::span<const uint64_t> sums, uint64_t random_seed)
      : sums_(sums),
        remaining_weight_(sums.back() - sums[0]),
        random_(random_seed) {}

  // Takes every offset whose weight is positive.
  uint64_t All(uint64_t* offsets) const {
    uint64_t count = 0;
    for (uint64_t i = 0; i + 1 < sums_.size(); ++i) {
      if (Weight(i) > 0) offsets[count++] = i;
    }
    return count;
  }

  uint64_t WithReplacement(uint64_t fanout, uint64_t* offsets) {
    if (remaining_weight_ == 0) return 0;
    std::generate_n(offsets, fanout, [&] {
      return FindWeighted(sums_, random_.Below(remaining_weight_));
    });
    return fanout;
  }

  // Draws without replacement, for a small fanout. The offsets are kept sorted,
  // so that one pass moves a random point past the weights already taken.
  uint64_t BySkipping(uint64_t fanout, uint64_t* offsets) {
    uint64_t count = 0;
    for (; count < fanout && remaining_weight_ > 0; ++count) {
      uint64_t point = random_.Below(remaining_weight_);
      for (uint64_t i = 0; i < count; ++i) {
        point += point >= sums_[offsets[i]] - sums_[0] ? Weight(offsets[i]) : 0;
      }
      uint64_t offset = FindWeighted(sums_, point);
      remaining_weight_ -= Weight(offset);
      for (uint64_t i = 0; i < count; ++i) {
        offset = std::max(
            offset, std::exchange(offsets[i], std::min(offset, offsets[i])));
      }
      offsets[count] = offset;
    }
    return count;
  }

  // Draws without replacement, for a large fanout. `tree` is memory for the
  // Fenwick tree, with as many elements as the row has sums.
  uint64_t ByFenwickTree(uint64_t fanout, uint64_t* offsets,
                         std::span<uint64_t> tree) {
    for (uint64_t i = 1; i < tree.size(); ++i) {
      tree[i] = sums_[i] - sums_[i & (i - 1)];
    }
    uint64_t count = 0;
    for (; count < fanout && remaining_weight_ > 0; ++count) {
      uint64_t point = random_.Below(remaining_weight_);
      uint64_t offset = 0;
      for (uint64_t step = std::bit_floor(tree.size()); step > 0; step /= 2) {
        if (offset + step < tree.size() && tree[offset + step] <= point) {
          point -= tree[offset += step];
        }
      }
      for (uint64_t i = offset + 1; i < tree.size(); i += i & -i) {
        tree[i] -= Weight(offset);
      }
      remaining_weight_ -= Weight(offsets[count] = offset);
    }
    return count;
  }

 private:
  uint64_t Weight(uint64_t offset) const {
    return sums_[offset + 1] - sums_[offset];
  }

  const std::span<const uint64_t> sums_;
  uint64_t remaining_weight_;  // The total weight of the offsets not yet taken.
  Random random_;
};

// Prefetches all the sums of a short row. Of a long row, prefetches evenly
// spaced ones, for the first steps of a search.
void PrefetchSums(const uint64_t* sums, const Row& row) {
  constexpr uint64_t kLines = 32;
  const uint64_t step =
      std::max(kCacheLine / sizeof(uint64_t), row.degree / kLines);
  for (uint64_t i = 0; i < row.degree; i += step) {
    Prefetch(sums + row.first + i);
  }
  Prefetch(sums + row.first + row.degree);
}

}  // namespace

absl::StatusOr<uint64_t> DrawWeighted(std::span<const Row> rows,
                                      const uint64_t* sums,
                                      const DrawPlan& plan, DrawOutput out,
                                      Scratch<uint64_t>& tree) {
  constexpr size_t kAhead = 4;
  // Skipping takes about fanout^2 steps. Building a Fenwick tree costs as much
  // as this many of those steps for each edge of the row.
  constexpr uint64_t kTreeStepsPerEdge = 16;
  uint64_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) PrefetchSums(sums, rows[i + kAhead]);
    const auto [first, degree] = rows[i];
    if (degree == 0) continue;
    WeightedRow row({sums + first, degree + 1}, Substream(plan.random_seed, i));
    uint64_t* const offsets = out.positions + total;
    uint64_t count = 0;
    if (plan.replace) {
      count = row.WithReplacement(plan.fanout, offsets);
    } else if (plan.fanout >= degree) {
      count = row.All(offsets);
    } else if (plan.fanout * plan.fanout <= kTreeStepsPerEdge * degree) {
      count = row.BySkipping(plan.fanout, offsets);
    } else {
      AG_RETURN_IF_ERROR(tree.Resize(degree + 1));
      count = row.ByFenwickTree(plan.fanout, offsets, tree.span());
    }
    for (uint64_t j = 0; j < count; ++j) {
      offsets[j] += first;
      out.owners[total + j] = out.first_owner + i;
    }
    total += count;
  }
  return total;
}

}  // namespace aethergraph
