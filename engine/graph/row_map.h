// A persistent map from node ids to handles: a radix tree of 16 handles a cache
// line, only as deep as the highest id needs. One value of it is every row of a
// graph at one epoch. Absent nodes map to kNull.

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

  // Sets handles[i] for nodes[i], and prefetches what it names. It descends a
  // level at a time for all the nodes, so give it a few hundred.
  void Find(const Arena& arena, std::span<const NodeId> nodes,
            Handle* handles) const;

  // The map in which nodes[i], which ascend, has handles[i]. The slots that it
  // does not share with this one are retired.
  RowMap With(Arena& arena, std::span<const NodeId> nodes,
              const Handle* handles) const;

 private:
  bool Covers(NodeId node) const;

  Handle root_ = kNull;
  int levels_ = 1;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ROW_MAP_H_
