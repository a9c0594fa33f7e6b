// A hash table from external ids to nodes. It stores no id, only 32 bits of
// each one's hash, so the caller compares the ids of the nodes that it offers.
// Entries are never removed. One thread may insert while others search.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ID_INDEX_H_
#define AETHERGRAPH_ENGINE_GRAPH_ID_INDEX_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/hash/hash.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/schema.h"
#include "engine/memory/memory.h"

namespace aethergraph {

class IdIndex {
 public:
  // Makes a table with room for `count` ids.
  static absl::StatusOr<IdIndex> WithRoomFor(uint64_t count);

  static uint32_t Hash(std::string_view id) {
    return std::max<uint32_t>(1, absl::HashOf(id));  // Zero marks a free slot.
  }

  uint64_t bytes() const { return slots_.size(); }
  uint64_t room() const { return room_; }

  // The caller must not insert more nodes in all than there is room for.
  void Insert(uint32_t hash, NodeId node);
  void InsertAllOf(const IdIndex& other);

  void Prefetch(uint32_t hash) const {
    aethergraph::Prefetch(&slots()[Home(hash)]);
  }

  // Returns the first node with this hash for which `matches(node)` is true.
  std::optional<NodeId> Find(uint32_t hash, const auto& matches) const {
    for (uint64_t at = Home(hash);; at = Next(at)) {
      const uint64_t slot =
          std::atomic_ref(slots()[at]).load(std::memory_order_relaxed);
      if (slot == 0) return std::nullopt;
      const auto node = static_cast<NodeId>(slot);
      if (slot >> 32 == hash && matches(node)) return node;
    }
  }

 private:
  IdIndex(Buffer slots, uint64_t room)
      : slots_(std::move(slots)), room_(room) {}

  std::span<uint64_t> slots() const { return slots_.As<uint64_t>(); }
  // The slot at which linear probing starts.
  uint64_t Home(uint32_t hash) const {
    return __uint128_t{hash} * slots().size() >> 32;
  }
  uint64_t Next(uint64_t at) const {
    return at + 1 == slots().size() ? 0 : at + 1;
  }

  Buffer
      slots_;  // Each has a hash in its high half, and a node in its low one.
  uint64_t room_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ID_INDEX_H_
