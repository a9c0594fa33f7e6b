// Decides which rows of one node attribute a cache keeps, in which slots, and
// for which epochs they hold. It never sees a row, so it serves any device.
//
// The index knows every change from `first_epoch` to `epoch`. Invariants:
// 1. A slot holds its node's row as of `epoch`.
// 2. Each node has an epoch since which its row has not changed. A batch of
//    that epoch or a later one, up to `epoch`, may read the node's slot, or
//    fill it. For example, once the index has advanced from 5 to 9 and learnt
//    that node 3 changed, a batch of epoch 7 finds every cached row but node
//    3's.
// 3. A row gives way only to one that has been used more often. The counts of
//    uses are halved now and then, so that the cache follows the workload.
//
// Several threads may call the const methods at once.

#ifndef AETHERGRAPH_CLIENT_CACHE_SLOT_INDEX_H_
#define AETHERGRAPH_CLIENT_CACHE_SLOT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// Rows to store: row `picks[i]` of those that were offered goes to `slots[i]`.
struct Placements {
  std::vector<uint32_t> picks;
  std::vector<uint32_t> slots;
};

class SlotIndex {
 public:
  // A slot's number is an int32, which is the narrowest index that torch takes.
  static constexpr uint64_t kMaxSlots = INT32_MAX;

  explicit SlotIndex(uint64_t epoch) : first_epoch_(epoch), epoch_(epoch) {}

  uint64_t first_epoch() const { return first_epoch_; }
  uint64_t epoch() const { return epoch_; }
  uint64_t nodes() const { return entries_.size(); }
  size_t slots() const { return owners_.size(); }
  size_t rows() const { return slots() - free_.size(); }

  // Makes room for ids below `nodes`. Every id given to the index must be.
  absl::Status Grow(uint64_t nodes);
  // Changes the number of slots, and evicts the rows of those that go.
  void SetSlots(size_t slots);

  // Moves on to a later epoch. `changed` has at least the nodes whose rows have
  // changed since `epoch()`.
  void Advance(uint64_t epoch, std::span<const int64_t> changed);
  // Forgets every row and every change, and goes on from `epoch`.
  void Restart(uint64_t epoch);

  // Sets `slots[i]` to the slot that has the row of `ids[i]` as of `epoch`. If
  // none has, it sets 0 and appends `first + i` to `missed`.
  void Find(std::span<const int64_t> ids, uint64_t epoch, size_t first,
            std::span<uint32_t> slots, std::vector<uint32_t>& missed) const;

  // Notes that a batch has used these nodes.
  void CountUses(std::span<const int64_t> ids);

  // Gives slots to those of the rows, read at `epoch`, that are worth keeping.
  // The caller must store them before the next Find.
  Placements Place(std::span<const int64_t> ids, uint64_t epoch);

 private:
  struct Entry {
    uint32_t slot_plus_one;    // Zero if the row is not cached.
    uint32_t unchanged_since;  // An epoch, counted from `first_epoch_`.
  };

  bool Knows(uint64_t epoch) const {
    return first_epoch_ <= epoch && epoch <= epoch_;
  }
  bool HasRoomForAll() const { return slots() >= nodes(); }
  bool IsTaken(size_t slot) const {
    return entries_[owners_[slot]].slot_plus_one == slot + 1;
  }
  void Evict(Entry& entry);
  // Evicts rows that are used less than some of the `candidates`, which are
  // positions in `ids`, and removes the other candidates.
  void MakeRoom(std::span<const int64_t> ids,
                std::vector<uint32_t>& candidates);

  uint64_t first_epoch_;
  uint64_t epoch_;
  Scratch<Entry> entries_{Access::kRandom};  // Indexed by node.
  Scratch<uint8_t> uses_{Access::kRandom};   // Indexed by node.
  uint64_t uses_since_halving_ = 0;
  std::vector<NodeId> owners_;  // For each slot, the last node that had it.
  std::vector<uint32_t> free_;  // The slots that no node has.
  size_t hand_ = 0;             // The next slot to consider for eviction.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_SLOT_INDEX_H_
