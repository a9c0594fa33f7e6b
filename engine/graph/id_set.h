#ifndef AETHERGRAPH_ENGINE_GRAPH_ID_SET_H_
#define AETHERGRAPH_ENGINE_GRAPH_ID_SET_H_

#include <cstdint>
#include <span>

#include "engine/graph/row_map.h"
#include "engine/memory/arena.h"

namespace aethergraph {

// A persistent (copy-on-write) set of node ids or edge ids below 2^37, so that
// a copy is a snapshot. It is a RowMap whose values are the words of a bitmap.
class IdSet {
 public:
  bool empty() const { return words_.empty(); }

  bool Contains(const Arena& arena, uint64_t id) const;

  // Adds `ids`, which must ascend. Only the arena's writer thread may call it.
  void Add(Arena& arena, std::span<const uint64_t> ids);

 private:
  RowMap words_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ID_SET_H_
