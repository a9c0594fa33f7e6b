#include "engine/sampling/draw.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/isa.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// A set of offsets within one row, by open addressing. Zero marks a free slot.
class OffsetSet {
 public:
  static size_t SlotsFor(uint64_t count) {
    return std::bit_ceil(2 * count + 1);
  }

  explicit OffsetSet(std::span<uint64_t> slots) : slots_(slots) {
    std::ranges::fill(slots, 0);
  }

  // Adds `offset`, and returns whether it is new.
  bool Insert(uint64_t offset) {
    for (uint64_t i = Scramble(offset);; ++i) {
      uint64_t& slot = slots_[i & (slots_.size() - 1)];
      if (slot == offset + 1) return false;
      if (slot == 0) {
        slot = offset + 1;
        return true;
      }
    }
  }

 private:
  std::span<uint64_t> slots_;
};

// Draws from one row with scalar code. `index` selects the random numbers. If
// the row is only partly taken and without replacement, `seen` must have room
// for an OffsetSet of the draws.
[[gnu::noinline]] void DrawRow(const Row& row, size_t index,
                               const DrawPlan& plan, uint64_t* positions,
                               uint64_t* seen) {
  const uint64_t take = plan.Take(row.degree);
  Random random(Substream(plan.random_seed, plan.first_row + index));
  if (plan.replace) {
    std::generate_n(positions, take,
                    [&] { return row.first + random.Below(row.degree); });
  } else if (take == row.degree) {
    std::iota(positions, positions + take, row.first);
  } else {
    OffsetSet taken({seen, OffsetSet::SlotsFor(take)});
    for (uint64_t last = row.degree - take; last < row.degree; ++last) {
      uint64_t offset = random.Below(last + 1);
      if (!taken.Insert(offset)) taken.Insert(offset = last);
      *positions++ = row.first + offset;
    }
  }
}

absl::Status DrawRowByRow(std::span<const Row> rows, const DrawPlan& plan,
                          DrawOutput out, Scratch<uint64_t>& seen) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint64_t take = plan.Take(rows[i].degree);
    if (!plan.replace && take < rows[i].degree) {
      AG_RETURN_IF_ERROR(seen.Resize(OffsetSet::SlotsFor(take)));
    }
    DrawRow(rows[i], i, plan, out.positions, seen.data());
    out.positions += take;
    out.owners = std::fill_n(out.owners, take, out.first_owner + i);
  }
  return absl::OkStatus();
}

// Draws offsets for a group of rows at once, with one row in each vector lane.
template <size_t kLanes>
class LaneDraws {
 public:
  explicit LaneDraws(const DrawPlan& plan) : plan_(plan) {}

  // Draws for the first kLanes of `rows`. `index` is the index of rows[0] among
  // all rows. The offsets of a row longer than kMaxLaneDegree must not be used.
  [[gnu::always_inline]] void Draw(std::span<const Row> rows, size_t index) {
    const auto fanout = static_cast<uint32_t>(plan_.fanout);
    Lanes degree = {};
    Lanes counter = {};
    for (size_t lane = 0; lane < kLanes; ++lane) {
      degree[lane] = rows[std::min(lane, rows.size() - 1)].degree;
      counter[lane] = (plan_.first_row + index + lane) * kMaxLaneFanout;
    }
    for (uint32_t j = 0; j < fanout; ++j) {
      const Lanes last = plan_.replace ? degree - 1 : degree - fanout + j;
      Lanes& offset = offsets_[j];
      offset = counter + j;
      RandomBelow(last + 1, offset);
      if (plan_.replace) continue;
      auto taken = Lanes{} != 0;
      for (uint32_t earlier = 0; earlier < j; ++earlier) {
        taken |= offsets_[earlier] == offset;
      }
      offset = taken ? last : offset;
      offset = degree <= fanout ? Lanes{} + j : offset;
    }
  }

  uint32_t offset(size_t lane, size_t j) const { return offsets_[j][lane]; }

 private:
  using Lanes = Vector<uint32_t, kLanes>;
  using WideLanes = Vector<uint64_t, kLanes>;

  // Turns counters into random numbers below `bound`. The hash is Chris
  // Wellons's triple32, keyed before each of its first two rounds.
  [[gnu::always_inline]] void RandomBelow(const Lanes& bound, Lanes& x) const {
    x += static_cast<uint32_t>(plan_.random_seed);
    x = (x ^ (x >> 17)) * 0xed5ad4bb;
    x ^= static_cast<uint32_t>(plan_.random_seed >> 32);
    x = (x ^ (x >> 11)) * 0xac4c1b51;
    x = (x ^ (x >> 15)) * 0x31848bab;
    x ^= x >> 14;
    const WideLanes product = __builtin_convertvector(x, WideLanes) *
                              __builtin_convertvector(bound, WideLanes);
    x = __builtin_convertvector(product >> 32, Lanes);
  }

  const DrawPlan plan_;
  Lanes offsets_[kMaxLaneFanout];
};

template <size_t kLanes>
[[gnu::always_inline]] inline void DrawInLanes(std::span<const Row> rows,
                                               const DrawPlan plan,
                                               DrawOutput out, uint64_t* seen) {
  LaneDraws<kLanes> lanes(plan);
  for (size_t group = 0; group < rows.size(); group += kLanes) {
    lanes.Draw(rows.subspan(group), group);
    for (size_t i = group; i < std::min(group + kLanes, rows.size()); ++i) {
      const Row row = rows[i];
      // Even a short row writes `fanout` entries, and the next row overwrites
      // the excess. A loop of varying length would be mispredicted.
#pragma clang loop vectorize(disable)
      for (size_t j = 0; j < plan.fanout; ++j) {
        out.positions[j] = row.first + lanes.offset(i - group, j);
        out.owners[j] = out.first_owner + i;
      }
      if (row.degree > kMaxLaneDegree) [[unlikely]] {
        DrawRow(row, i, plan, out.positions, seen);
      }
      out.positions += plan.Take(row.degree);
      out.owners += plan.Take(row.degree);
    }
  }
}

}  // namespace

absl::Status Draw(std::span<const Row> rows, const DrawPlan& plan,
                  DrawOutput out, Scratch<uint64_t>& seen) {
  if (plan.fanout > kMaxLaneFanout) return DrawRowByRow(rows, plan, out, seen);
  AG_RETURN_IF_ERROR(seen.Resize(OffsetSet::SlotsFor(plan.fanout)));
  Vectorized([&](auto width) {
    DrawInLanes<width() / sizeof(uint32_t)>(rows, plan, out, seen.data());
  });
  return absl::OkStatus();
}

}  // namespace aethergraph
