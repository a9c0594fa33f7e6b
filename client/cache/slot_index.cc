#include "client/cache/slot_index.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// How many ids ahead a loop prefetches their entries.
constexpr size_t kAhead = 48;

// The counts of uses are halved after this many uses for each slot.
constexpr uint64_t kUsesPerHalving = 256;

// For each count of uses, how many rows have it.
using Histogram = std::array<size_t, UINT8_MAX + 1>;

// An exchange replaces kept rows of at most `level` uses by candidates of more.
struct Exchange {
  size_t level = 0;
  size_t rows = 0;
};

// Returns the exchange that replaces the most rows.
Exchange LargestExchange(const Histogram& kept, const Histogram& candidates) {
  Exchange best;
  size_t at_most = 0;
  size_t above = std::reduce(candidates.begin(), candidates.end());
  for (size_t level = 0; level < kept.size(); ++level) {
    at_most += kept[level];
    above -= candidates[level];
    if (const size_t rows = std::min(at_most, above); rows >= best.rows) {
      best = {level, rows};
    }
  }
  return best;
}

}  // namespace

absl::Status SlotIndex::Grow(uint64_t nodes) {
  if (nodes <= entries_.size()) return absl::OkStatus();
  AG_RETURN_IF_ERROR(uses_.Resize(nodes));
  return entries_.Resize(nodes);
}

void SlotIndex::SetSlots(size_t slots) {
  free_.reserve(slots);
  for (size_t slot = slots; slot < owners_.size(); ++slot) {
    if (IsTaken(slot)) entries_[owners_[slot]].slot_plus_one = 0;
  }
  owners_.resize(slots);
  // The lowest slots are given out first, so that the others' pages stay free.
  free_.clear();
  for (size_t slot = slots; slot-- > 0;) {
    if (!IsTaken(slot)) free_.push_back(slot);
  }
  hand_ = 0;
}

void SlotIndex::Advance(uint64_t epoch, std::span<const int64_t> changed) {
  if (epoch - first_epoch_ > UINT32_MAX) return Restart(epoch);
  epoch_ = epoch;
  for (const int64_t node : changed) {
    Evict(entries_[node]);
    entries_[node].unchanged_since = epoch - first_epoch_;
  }
}

void SlotIndex::Restart(uint64_t epoch) {
  first_epoch_ = epoch_ = epoch;
  std::ranges::fill(entries_.span(), Entry{});
  SetSlots(slots());
}

void SlotIndex::Evict(Entry& entry) {
  if (entry.slot_plus_one != 0) free_.push_back(entry.slot_plus_one - 1);
  entry.slot_plus_one = 0;
}

void SlotIndex::Find(std::span<const int64_t> ids, uint64_t epoch, size_t first,
                     std::span<uint32_t> slots,
                     std::vector<uint32_t>& missed) const {
  const bool known = Knows(epoch);
  const uint64_t age = epoch - first_epoch_;
  const Entry* const entries = entries_.data();
  // The loop has no branch, because hits and misses may be as good as random.
  size_t misses = missed.size();
  missed.resize(misses + ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    Prefetch(entries + ids[std::min(i + kAhead, ids.size() - 1)]);
    const Entry entry = entries[ids[i]];
    const uint32_t found =
        known && entry.unchanged_since <= age ? entry.slot_plus_one : 0;
    const uint32_t miss = found == 0 ? 1 : 0;
    slots[i] = found + miss - 1;
    missed[misses] = first + i;
    misses += miss;
  }
  missed.resize(misses);
}

void SlotIndex::CountUses(std::span<const int64_t> ids) {
  if (HasRoomForAll()) return;
  uint8_t* const uses = uses_.data();
  for (const int64_t node : ids) uses[node] += uses[node] < UINT8_MAX ? 1 : 0;
  uses_since_halving_ += ids.size();
  // Halving visits every node, so it waits for at least as many uses.
  if (uses_since_halving_ < std::max(kUsesPerHalving * slots(), nodes())) {
    return;
  }
  uses_since_halving_ = 0;
  for (uint8_t& count : uses_.span()) count /= 2;
}

Placements SlotIndex::Place(std::span<const int64_t> ids, uint64_t epoch) {
  Placements placed;
  if (!Knows(epoch)) return placed;
  std::vector<uint32_t> candidates;
  candidates.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    Prefetch(&entries_[ids[std::min(i + kAhead, ids.size() - 1)]]);
    const Entry entry = entries_[ids[i]];
    if (entry.slot_plus_one == 0 &&
        entry.unchanged_since <= epoch - first_epoch_) {
      candidates.push_back(i);
    }
  }
  if (candidates.size() > free_.size() && !HasRoomForAll()) {
    MakeRoom(ids, candidates);
  }
  for (const uint32_t i : candidates) {
    if (free_.empty()) break;
    Entry& entry = entries_[ids[i]];
    if (entry.slot_plus_one != 0) continue;  // A disjoint batch repeats nodes.
    placed.picks.push_back(i);
    placed.slots.push_back(free_.back());
    owners_[free_.back()] = ids[i];
    entry.slot_plus_one = free_.back() + 1;
    free_.pop_back();
  }
  return placed;
}

void SlotIndex::MakeRoom(std::span<const int64_t> ids,
                         std::vector<uint32_t>& candidates) {
  // Only a window of the slots is considered, so that the work is in proportion
  // to the batch and not to the cache. A free slot counts as an unused row.
  const size_t window = std::min(slots(), 2 * candidates.size());
  const auto slot_at = [&](size_t i) {
    return hand_ + i < slots() ? hand_ + i : hand_ + i - slots();
  };
  Histogram kept = {};
  Histogram offered = {};
  for (size_t i = 0; i < window; ++i) ++kept[uses_[owners_[slot_at(i)]]];
  kept[0] += free_.size();
  for (const uint32_t i : candidates) ++offered[uses_[ids[i]]];
  const Exchange exchange = LargestExchange(kept, offered);
  std::erase_if(candidates,
                [&](uint32_t i) { return uses_[ids[i]] <= exchange.level; });
  for (size_t i = 0; i < window && free_.size() < exchange.rows; ++i) {
    const NodeId node = owners_[slot_at(i)];
    if (uses_[node] <= exchange.level && IsTaken(slot_at(i))) {
      Evict(entries_[node]);
    }
  }
  hand_ = window == slots() ? hand_ : slot_at(window);
}

}  // namespace aethergraph
