#include "engine/graph/id_index.h"

#include <utility>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<IdIndex> IdIndex::WithRoomFor(uint64_t count) {
  // A fifth of the slots stay free, which keeps a search within two cache lines
  // on average.
  AG_ASSIGN_OR_RETURN(Buffer slots, AllocateFor<uint64_t>(count + count / 4 + 1,
                                                          Access::kRandom));
  return IdIndex(std::move(slots), count);
}

void IdIndex::InsertAllOf(const IdIndex& other) {
  for (const uint64_t slot : other.slots()) {
    if (slot != 0) Insert(slot >> 32, static_cast<NodeId>(slot));
  }
}

void IdIndex::Insert(uint32_t hash, NodeId node) {
  uint64_t at = Home(hash);
  while (slots()[at] != 0) at = Next(at);
  // A relaxed store is enough: a reader accepts only the nodes of its own
  // snapshot, which were inserted before that was published.
  std::atomic_ref(slots()[at])
      .store(uint64_t{hash} << 32 | node, std::memory_order_relaxed);
}

}  // namespace aethergraph
