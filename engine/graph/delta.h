// What has changed in one direction of an edge type since its base was built.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DELTA_H_
#define AETHERGRAPH_ENGINE_GRAPH_DELTA_H_

#include <cstdint>
#include <tuple>

#include "engine/graph/ctree.h"
#include "engine/graph/id_set.h"
#include "engine/graph/row_map.h"
#include "engine/graph/schema.h"

namespace aethergraph {

// An edge of a row, whether it is in the base or in the delta.
struct RowEdge {
  auto operator<=>(const RowEdge&) const = default;

  int64_t time = 0;  // Zero unless the row is in order of time.
  uint64_t id = kNoEdgeId;
  NodeId neighbor = 0;
};

// The ids of inserted edges count up from the bound of the base's ids. An entry
// holds only the distance from that bound, which is its serial number.
inline constexpr uint32_t kNoSerial = UINT32_MAX;
inline constexpr uint64_t kMaxIdsInDelta = kNoSerial;

// The three entry types below each represent an inserted edge in a row's
// C-tree. Untimed rows are sets, ordered by neighbor. Timed rows are ordered by
// time and then by edge id, and may repeat a neighbor. An entry's `place` is
// the number of edges of the base row, deleted or not, that come before it in
// that order.
//
// BareEntry is for an edge type without attributes, whose edges need no ids.
struct BareEntry {
  static BareEntry Of(NodeId neighbor, uint32_t place, uint32_t /*serial*/,
                      int64_t /*time*/) {
    return {neighbor, place};
  }
  bool operator<(const BareEntry& other) const {
    return neighbor < other.neighbor;
  }

  static constexpr uint32_t serial = kNoSerial;
  static constexpr int64_t time = 0;
  NodeId neighbor = 0;
  uint32_t place = 0;
};

// The entry of an edge type that has attributes but is not timed.
struct NumberedEntry {
  static NumberedEntry Of(NodeId neighbor, uint32_t place, uint32_t serial,
                          int64_t /*time*/) {
    return {neighbor, place, serial};
  }
  bool operator<(const NumberedEntry& other) const {
    return neighbor < other.neighbor;
  }

  static constexpr int64_t time = 0;
  NodeId neighbor = 0;
  uint32_t place = 0;
  uint32_t serial = 0;
};

// The entry of a timed edge type.
struct [[gnu::packed, gnu::aligned(4)]] TimedEntry {
  static TimedEntry Of(NodeId neighbor, uint32_t place, uint32_t serial,
                       int64_t time) {
    return {neighbor, place, serial, time};
  }
  bool operator<(const TimedEntry& other) const { return Key() < other.Key(); }
  std::tuple<int64_t, uint32_t> Key() const {
    return {int64_t{time}, uint32_t{serial}};
  }

  NodeId neighbor = 0;
  uint32_t place = 0;
  uint32_t serial = 0;
  int64_t time = 0;
};

static_assert(CTree<BareEntry>::kChunkEntries == 7 &&
              CTree<NumberedEntry>::kChunkEntries == 5 &&
              CTree<TimedEntry>::kChunkEntries == 3);

// Returns the edge that an entry stands for, given the ids of the base.
RowEdge EdgeOf(const auto& entry, const EdgeIdSpace& base_ids) {
  return {entry.time,
          entry.serial == kNoSerial ? kNoEdgeId : base_ids.bound + entry.serial,
          entry.neighbor};
}

enum class EntryKind : uint8_t { kBare, kNumbered, kTimed };

inline EntryKind EntryKindOf(const EdgeTypeInfo& type) {
  if (type.timed()) return EntryKind::kTimed;
  return type.attributes.empty() ? EntryKind::kBare : EntryKind::kNumbered;
}

// Calls the template lambda `use` with the entry type of `kind` as its template
// argument, and returns its result.
auto WithEntryType(EntryKind kind, const auto& use) {
  if (kind == EntryKind::kBare) return use.template operator()<BareEntry>();
  if (kind == EntryKind::kNumbered) {
    return use.template operator()<NumberedEntry>();
  }
  return use.template operator()<TimedEntry>();
}

// The insertions and deletions of every row. The maps are persistent, so a copy
// of a Delta is a snapshot. A live row consists of the undeleted edges of its
// base row, merged with its inserted entries. That is the order in which a
// checkpoint stores them, so a checkpoint changes no position in a row.
struct Delta {
  bool empty() const { return inserted.empty() && deleted.empty(); }

  RowMap inserted;  // Maps a node to the C-tree of its inserted entries.
  // Maps a node to the C-tree of its deleted base edges, each given as a
  // uint32_t offset into the base row.
  RowMap deleted;
  // The ids of the edges deleted since the base, and of inserts that were
  // skipped.
  IdSet deleted_ids = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DELTA_H_
