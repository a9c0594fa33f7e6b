// Finds what Adjacency::PlaceOf would, for each change of a block of rows. The
// binary searches advance together, a step at a time, so that their cache
// misses overlap and none of their branches is mispredicted.

#ifndef AETHERGRAPH_ENGINE_GRAPH_PLACE_FINDER_H_
#define AETHERGRAPH_ENGINE_GRAPH_PLACE_FINDER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/graph/adjacency.h"
#include "engine/graph/edge_change.h"

namespace aethergraph {

class PlaceFinder {
 public:
  // runs[i] has the changes of rows[i]. None is empty, and each starts where
  // the one before it ends.
  void Find(const Adjacency& edges, std::span<const LiveRow> rows,
            std::span<const std::span<const EdgeChange>> runs);

  // `change` must refer to an element of one of those runs.
  uint32_t Of(const EdgeChange& change) const {
    return places_[&change - first_];
  }

 private:
  // The search for `neighbor` among the `size` edges of `row` from `*place` on.
  struct Search {
    const NodeId* row;
    uint32_t* place;
    uint32_t size;
    NodeId neighbor;
  };

  // Finishes the first `count` searches.
  void Run(size_t count);

  const EdgeChange* first_ = nullptr;
  std::vector<uint32_t> places_;
  std::array<Search, kLiveBlock> searches_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_PLACE_FINDER_H_
