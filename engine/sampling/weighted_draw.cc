#include "engine/sampling/weighted_draw.h"

#include <algorithm>
#include <bit>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Adds `value` to the first `count` of `sorted`, without a branch.
void InsertSorted(uint64_t value, uint64_t* sorted, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) {
    value =
        std::max(value, std::exchange(sorted[i], std::min(value, sorted[i])));
  }
  sorted[count] = value;
}

// Draws from one row, whose `Sums` are a span, a PatchedRow or a SummedRow.
template <class Sums>
class WeightedRow {
 public:
  WeightedRow(const Sums& sums, uint64_t random_seed)
      : sums_(sums),
        remaining_weight_(sums[sums.size() - 1] - sums[0]),
        random_(random_seed) {}

  // Writes offsets within the row, and returns their number. Call it once.
  absl::StatusOr<uint64_t> Draw(const DrawPlan& plan, uint64_t* offsets,
                                Scratch<uint64_t>& memory) {
    // Skipping takes about fanout^2 steps. Building a Fenwick tree costs as
    // much as this many of those steps for each edge of the row.
    constexpr uint64_t kTreeStepsPerEdge = 16;
    const uint64_t degree = sums_.size() - 1;
    if (plan.replace) return WithReplacement(plan.fanout, offsets);
    if (plan.fanout >= degree) return All(offsets);
    if (plan.fanout * plan.fanout <= kTreeStepsPerEdge * degree) {
      AG_RETURN_IF_ERROR(memory.Resize(2 * plan.fanout));
      return BySkipping(plan.fanout, offsets, memory.data(),
                        memory.data() + plan.fanout);
    }
    AG_RETURN_IF_ERROR(memory.Resize(degree + 1));
    return ByFenwickTree(plan.fanout, offsets, memory.span());
  }

 private:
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
  // `starts` and `ends` are memory for the sums before and after each of those.
  uint64_t BySkipping(uint64_t fanout, uint64_t* offsets, uint64_t* starts,
                      uint64_t* ends) {
    const uint64_t origin = sums_[0];
    uint64_t count = 0;
    for (; count < fanout && remaining_weight_ > 0; ++count) {
      uint64_t point = random_.Below(remaining_weight_);
      for (uint64_t i = 0; i < count; ++i) {
        point += (ends[i] - starts[i]) & -uint64_t{point >= starts[i]};
      }
      const uint64_t offset = FindWeighted(sums_, point);
      const uint64_t start = sums_[offset] - origin;
      const uint64_t end = sums_[offset + 1] - origin;
      remaining_weight_ -= end - start;
      InsertSorted(offset, offsets, count);
      InsertSorted(start, starts, count);
      InsertSorted(end, ends, count);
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

  uint64_t Weight(uint64_t offset) const {
    return sums_[offset + 1] - sums_[offset];
  }

  const Sums sums_;
  uint64_t remaining_weight_;  // The total weight of the offsets not yet taken.
  Random random_;
};

// Prefetches all the sums of a short row. Of a long row, prefetches evenly
// spaced ones, for the first steps of a search.
void PrefetchSums(const uint64_t* sums, const Row& row) {
  if (row.degree == 0) return;
  constexpr uint64_t kLines = 32;
  const uint64_t step =
      std::max<uint64_t>(kCacheLine / sizeof(uint64_t), row.degree / kLines);
  for (uint64_t i = 0; i < row.degree; i += step) {
    Prefetch(sums + row.first + i);
  }
  Prefetch(sums + row.first + row.degree);
}

}  // namespace

absl::StatusOr<uint64_t> DrawWeighted(std::span<const Row> rows,
                                      const uint64_t* sums,
                                      const PatchedRows& patched,
                                      const DrawPlan& plan, DrawOutput out,
                                      Scratch<uint64_t>& memory) {
  constexpr size_t kAhead = 4;
  uint64_t total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      const Row& next = rows[i + kAhead];
      const RowKind kind = TaggedPosition::KindOf(next.first);
      if (kind == RowKind::kInIndex) {
        PrefetchSums(sums, next);
      } else if (kind == RowKind::kPatched) {
        PrefetchSums(sums, patched.From(next.first).in_index);
      }
    }
    const auto [first, degree] = rows[i];
    if (degree == 0) continue;
    uint64_t* const offsets = out.positions + total;
    const auto draw = [&](const auto& row) {
      return WeightedRow(row, Substream(plan.random_seed, plan.first_row + i))
          .Draw(plan, offsets, memory);
    };
    const auto draw_any_row = [&] {
      const RowKind kind = TaggedPosition::KindOf(first);
      if (kind == RowKind::kHub) return draw(patched.hubs().SumsOf(rows[i]));
      return kind == RowKind::kPatched
                 ? draw(patched.From(first))
                 : draw(std::span(sums + first, degree + 1));
    };
    AG_ASSIGN_OR_RETURN(const uint64_t count, draw_any_row());
    for (uint64_t j = 0; j < count; ++j) {
      offsets[j] += first;
      out.owners[total + j] = out.first_owner + i;
    }
    total += count;
  }
  return total;
}

}  // namespace aethergraph
