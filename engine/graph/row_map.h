// A persistent (copy-on-write) map from node ids to arena handles. It is a
// radix tree with 16 handles in each cache line, only as deep as the highest id
// needs. One RowMap holds the roots of all the rows' trees at one epoch. Absent
// nodes map to kNull.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ROW_MAP_H_
#define AETHERGRAPH_ENGINE_GRAPH_ROW_MAP_H_

#include <cstdint>
#include <span>

#include "engine/graph/schema.h"
#include "engine/memory/arena.h"

namespace aethergraph {

class RowMap {
 public:
  bool empty() const { return root_ == kNull; }

  // Sets handles[i] to the handle of nodes[i], and prefetches that slot. It
  // descends one level at a time for all the nodes, so that their cache misses
  // overlap; it works best on a few hundred nodes.
  void Find(const Arena& arena, std::span<const NodeId> nodes,
            Handle* handles) const;

  // Returns one node's handle, without prefetching.
  Handle Get(const Arena& arena, NodeId node) const;

  // Returns a copy of the map in which nodes[i] has handles[i]. `nodes` must
  // ascend. The slots of this map that the copy does not share are retired.
  RowMap With(Arena& arena, std::span<const NodeId> nodes,
              const Handle* handles) const;

 private:
  // Whether the tree is deep enough to hold `node`.
  bool Covers(NodeId node) const;

  Handle root_ = kNull;
  int levels_ = 1;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ROW_MAP_H_
