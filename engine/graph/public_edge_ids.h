// Translates between the edge ids that users see and the engine's own.
//
// Inside the engine, an edge's id is its row in the attribute columns. When a
// checkpoint drops the rows of deleted edges, the remaining rows close the gaps
// and keep their order. Users' ids must not change, so they are translated on
// the way in and out.
//
// For example, after id 1 of the ids 0 to 3 is dropped, `moved` is {0, 2, 3}
// and `dropped` is 1. The next new edge gets row 3 and the public id 4.

#ifndef AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_
#define AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

struct PublicEdgeIds {
  // Returns the public id of the edge in `row`. kNoEdgeId stays as it is.
  uint64_t Of(uint64_t row) const {
    if (row == kNoEdgeId) return row;
    const std::span<const uint64_t> ids = moved.As<uint64_t>();
    return row < ids.size() ? ids[row] : row + dropped;
  }

  // Returns the row of the edge with the public `id`, or nullopt if that row
  // has been dropped.
  std::optional<uint64_t> RowOf(uint64_t id) const {
    const std::span<const uint64_t> ids = moved.As<uint64_t>();
    if (id >= ids.size() + dropped) return id - dropped;
    const auto found = std::ranges::lower_bound(ids, id);
    if (found == ids.end() || *found != id) return std::nullopt;
    return found - ids.begin();
  }

  // Takes a column with a row for each public id from 0 on, and returns it
  // without the rows that have been dropped.
  absl::StatusOr<Array> KeptRowsOf(const Array& values) const;

  // The public id of each row that survived the last drop, as ascending
  // uint64s.
  Buffer moved;
  // The number of rows ever dropped. A row past the end of `moved` has the
  // public id `row + dropped`.
  uint64_t dropped = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_PUBLIC_EDGE_IDS_H_
