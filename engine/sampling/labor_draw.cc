#include "engine/sampling/labor_draw.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "engine/base/isa.h"
#include "engine/base/lane_mask.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kLanes = 8;
using Lanes = Vector<uint32_t, kLanes>;
using Keys = Vector<int32_t, kLanes>;  // AVX2 compares only signed numbers.

// Loops take this many neighbors or candidates in each turn.
constexpr size_t kGroup = 2 * kLanes;

// RowPrefetcher fetches this many neighbors of a row, so many rows ahead. The
// loop that reads a longer row fetches the rest.
constexpr size_t kNeighborsAhead = 256;
constexpr size_t kRowsAhead = 4;

// For each mask of lanes, the indexes of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, kLanes>, 1 << kLanes> table = {};
  for (uint32_t mask = 0; mask < table.size(); ++mask) {
    for (uint32_t rest = mask, i = 0; rest != 0; rest &= rest - 1) {
      table[mask][i++] = std::countr_zero(rest);
    }
  }
  return table;
}();

// Replaces nodes with their keys. It is a bijection, so only the parallel edges
// of a row have equal keys.
[[gnu::always_inline]] inline void ToKeys(auto& nodes, uint64_t seed) {
  nodes = (nodes ^ static_cast<uint32_t>(seed)) * 0x9e3779b1U;
  nodes =
      ((nodes ^ nodes >> 16) + static_cast<uint32_t>(seed >> 32)) * 0x85ebca6bU;
  nodes = (nodes ^ nodes >> 13) * 0xc2b2ae35U;
}

// The draw from one row. A vector loop lists the candidates, which are the few
// neighbors whose keys are under a limit, and only those are compared with each
// other. Neither step branches on a key, since that cannot be predicted.
class RowDraw {
 public:
  // `offsets` needs room for kGroup more than the neighbors.
  RowDraw(std::span<const NodeId> neighbors, uint64_t fanout, uint64_t seed,
          uint32_t* offsets)
      : neighbors_(neighbors),
        fanout_(fanout),
        seed_(seed),
        offsets_(offsets) {}

  // Lists at least `fanout` candidates. Keys are uniform, so a limit that is a
  // little above the expected one nearly always leaves enough, and few more.
  [[gnu::always_inline]] void ListCandidates() {
    const uint64_t expected = fanout_ + fanout_ / 2 + 4;
    const uint32_t spacing =
        UINT32_MAX / static_cast<uint32_t>(neighbors_.size());
    for (uint64_t range = expected * spacing; count_ < fanout_; range *= 2) {
      ListUpTo(static_cast<int32_t>(std::min<uint64_t>(range, UINT32_MAX) +
                                    INT32_MIN));
    }
  }

  // Takes each candidate that has fewer than `fanout` smaller ones. Returns
  // false if there are too many candidates to compare each pair, or if only
  // some of a neighbor's parallel edges fit.
  [[gnu::always_inline]] bool TakeByCounting(uint64_t first,
                                             uint64_t* positions) {
    constexpr size_t kMostCandidates = 128;
    if (count_ > kMostCandidates) return false;
    std::array<int32_t, kMostCandidates> keys;
    std::fill_n(offsets_ + count_, kGroup, 0);
    const size_t padded = RoundUp(count_, kGroup);
    for (size_t i = 0; i < padded; i += kLanes) {
      Lanes nodes;
      for (size_t j = 0; j < kLanes; ++j) {
        nodes[j] = neighbors_[offsets_[i + j]];
      }
      ToKeys(nodes, seed_);
      const Keys used =
          Keys{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count_ - i);
      nodes = used ? nodes : Lanes{} + INT32_MAX;
      std::memcpy(&keys[i], &nodes, sizeof(nodes));
    }
    const uint64_t* const end = positions + fanout_;
    for (size_t i = 0; i < padded; i += kGroup) {
      Vector<int32_t, kGroup> own;
      std::memcpy(&own, &keys[i], sizeof(own));
      Vector<int32_t, kGroup> smaller = {};
      for (size_t others = 0; others < padded; others += kGroup) {
        for (size_t j = 0; j < kGroup; ++j) smaller -= keys[others + j] < own;
      }
      uint32_t taken = LaneMask(smaller < static_cast<int32_t>(fanout_));
      if (std::popcount(taken) > end - positions) return false;
      for (; taken != 0; taken &= taken - 1) {
        *positions++ = first + offsets_[i + std::countr_zero(taken)];
      }
    }
    return true;
  }

  // Takes the smallest candidates in any case. Among parallel edges, a shuffle
  // of their offsets decides. `ranked` needs room for all the candidates.
  [[gnu::always_inline]] void TakeByPartitioning(uint64_t first,
                                                 uint64_t* positions,
                                                 uint64_t* ranked) const {
    constexpr uint32_t kShuffle = 0x9e3779b1;
    constexpr uint32_t kUnshuffle = 0x0e8b2f51;
    static_assert(kShuffle * kUnshuffle == 1);
    const auto salt = static_cast<uint32_t>(seed_ >> 16);
    for (size_t i = 0; i < count_; ++i) {
      uint32_t key = neighbors_[offsets_[i]];
      ToKeys(key, seed_);
      // Flipping the sign bit keeps the order that signed keys have.
      const uint32_t shuffled = (offsets_[i] ^ salt) * kShuffle;
      ranked[i] = uint64_t{key ^ 1U << 31} << 32 | shuffled;
    }
    std::nth_element(ranked, ranked + fanout_, ranked + count_);
    for (size_t i = 0; i < fanout_; ++i) {
      positions[i] =
          first + ((static_cast<uint32_t>(ranked[i]) * kUnshuffle) ^ salt);
    }
    std::sort(positions, positions + fanout_);
  }

 private:
  // Makes the neighbors whose keys are at most `limit` the candidates.
  [[gnu::always_inline]] void ListUpTo(int32_t limit) {
    const size_t size = neighbors_.size();
    const NodeId* const row = neighbors_.data();
    count_ = 0;
    if (size < kLanes) {
      for (size_t i = 0; i < size; ++i) offsets_[count_++] = i;
      return;
    }
    size_t i = 0;
    for (; i + kGroup <= size; i += kGroup) {
      Prefetch(row + std::min(i + kNeighborsAhead, size - 1));
      Append(i, MaskUpTo(limit, row + i));
      Append(i + kLanes, MaskUpTo(limit, row + i + kLanes));
    }
    // The last loads overlap earlier ones, so that they stay within the row.
    for (const size_t offset : {i, i + kLanes}) {
      const size_t from = std::min(offset, size - kLanes);
      Append(offset, MaskUpTo(limit, row + from) >> (offset - from));
    }
  }

  // Returns the mask of the next kLanes nodes whose keys are at most `limit`.
  [[gnu::always_inline]] uint32_t MaskUpTo(int32_t limit,
                                           const NodeId* nodes) const {
    Lanes keys;
    std::memcpy(&keys, nodes, sizeof(keys));
    ToKeys(keys, seed_);
    return LaneMask(__builtin_convertvector(keys, Keys) <= limit);
  }

  // Adds the candidate `offset + i` for each bit i of `mask`. It writes kLanes
  // entries, and the next call overwrites the excess.
  [[gnu::always_inline]] void Append(size_t offset, uint32_t mask) {
    Vector<uint8_t, kLanes> bits;
    std::memcpy(&bits, &kSetBits[mask], sizeof(bits));
    const Lanes offsets =
        __builtin_convertvector(bits, Lanes) + static_cast<uint32_t>(offset);
    std::memcpy(offsets_ + count_, &offsets, sizeof(offsets));
    count_ += std::popcount(mask);
  }

  const std::span<const NodeId> neighbors_;
  const uint64_t fanout_;
  const uint64_t seed_;
  uint32_t* const offsets_;  // Of the candidates in the row, ascending.
  size_t count_ = 0;
};

}  // namespace

RowPrefetcher::RowPrefetcher(const Csr& csr, std::span<const Row> rows)
    : neighbors_(csr.neighbors.As<NodeId>()), rows_(rows) {
  // The first prefetch on a page waits for its address to be translated. In a
  // loop as short as this one, those waits overlap.
  for (const Row& row : rows) {
    if (row.first >= neighbors_.size()) continue;
    Prefetch(&neighbors_[row.first]);
    Prefetch(&neighbors_[row.first] + row.degree - 1);
  }
  for (size_t i = 0; i < kRowsAhead; ++i) PrefetchRow(i);
}

void RowPrefetcher::AheadOf(size_t i) const { PrefetchRow(i + kRowsAhead); }

void RowPrefetcher::PrefetchRow(size_t i) const {
  if (i >= rows_.size() || rows_[i].first >= neighbors_.size()) return;
  constexpr size_t kStep = kCacheLine / sizeof(NodeId);
  const auto [first, degree] = rows_[i];
  for (size_t j = kStep; j < std::min<uint64_t>(degree, kNeighborsAhead);
       j += kStep) {
    Prefetch(&neighbors_[first + j]);
  }
}

absl::Status DrawSmallestKeys(std::span<const NodeId> neighbors, uint64_t first,
                              uint64_t fanout, uint64_t key_seed,
                              uint64_t* positions, Scratch<uint64_t>& memory) {
  // The memory has the candidates' offsets, and then room to rank them.
  const size_t offset_words = neighbors.size() / 2 + kGroup;
  AG_RETURN_IF_ERROR(memory.Resize(offset_words + neighbors.size()));
  uint64_t* const words = memory.data();
  Vectorized([=](auto) {
    RowDraw draw(neighbors, fanout, key_seed,
                 reinterpret_cast<uint32_t*>(words));
    draw.ListCandidates();
    if (draw.TakeByCounting(first, positions)) return;
    draw.TakeByPartitioning(first, positions, words + offset_words);
  });
  return absl::OkStatus();
}

}  // namespace aethergraph
