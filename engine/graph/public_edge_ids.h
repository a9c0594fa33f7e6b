// The edge ids that users see, where those are not the engine's own.
//
// Inside the engine an edge's id is its row in the attribute columns. When a
// checkpoint drops the rows of deleted edges, the rest move up, in order.
// Users' ids must stay, so they are translated on the way in and out.

#ifndef AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_
#define AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/base/buffer.h"

namespace aethergraph {

struct PublicEdgeIds {
  uint64_t Of(uint64_t row) const {
    const std::span<const uint64_t> ids = moved.As<uint64_t>();
    return row < ids.size() ? ids[row] : row + dropped;
  }

  // Nothing if the row has been dropped.
  std::optional<uint64_t> RowOf(uint64_t id) const {
    const std::span<const uint64_t> ids = moved.As<uint64_t>();
    if (id >= ids.size() + dropped) return id - dropped;
    const auto found = std::ranges::lower_bound(ids, id);
    if (found == ids.end() || *found != id) return std::nullopt;
    return found - ids.begin();
  }

  Buffer moved;  // uint64, ascending: for each row that outlived the last drop.
  // Rows, ever. Later ones are this far behind their ids.
  uint64_t dropped = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_
