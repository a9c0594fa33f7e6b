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

// The three entry types below each represent an inserted edge in a row's
// C-tree. Untimed rows are sets, ordered by neighbor. Timed rows are ordered by
// time and then by edge id, and may repeat a neighbor.
//
// BareEntry is for an edge type without attributes, whose edges need no ids.
struct BareEntry {
  static BareEntry Of(NodeId neighbor, uint64_t /*id*/, int64_t /*time*/) {
    return {neighbor};
  }
  bool operator<(const BareEntry& other) const {
    return neighbor < other.neighbor;
  }

  static constexpr uint64_t id = kNoEdgeId;
  NodeId neighbor;
};

// The entry of an edge type that has attributes but is not timed.
struct [[gnu::packed, gnu::aligned(4)]] NumberedEntry {
  static NumberedEntry Of(NodeId neighbor, uint64_t id, int64_t /*time*/) {
    return {neighbor, id};
  }
  bool operator<(const NumberedEntry& other) const {
    return neighbor < other.neighbor;
  }

  NodeId neighbor;
  uint64_t id;
};

// The entry of a timed edge type.
struct [[gnu::packed, gnu::aligned(4)]] TimedEntry {
  static TimedEntry Of(NodeId neighbor, uint64_t id, int64_t time) {
    return {neighbor, id, time};
  }
  bool operator<(const TimedEntry& other) const { return Key() < other.Key(); }
  std::tuple<int64_t, uint64_t> Key() const {
    return {int64_t{time}, uint64_t{id}};
  }

  NodeId neighbor;
  uint64_t id;
  int64_t time;
};

static_assert(CTree<BareEntry>::kChunkEntries == 15 &&
              CTree<NumberedEntry>::kChunkEntries == 5 &&
              CTree<TimedEntry>::kChunkEntries == 3);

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
// base row, followed by its inserted entries.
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
