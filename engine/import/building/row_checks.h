// Compares the rows of a file of features or labels with the nodes that the
// edges name, to find a totals row, or rows that are off by one.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_ROW_CHECKS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_ROW_CHECKS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/id_map.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/edge_list.h"

namespace aethergraph {

// A node type that has been numbered, and the edges of all types.
struct LinkedNodes {
  uint32_t type;
  uint64_t count;
  const IdMap& map;
  std::span<const EdgeList> lists;
};

// Adds a note to `rows.table`, or fails, as `rows.doubts` says.
// `first_id_is_known` is false if the ids were only assumed to count from 0.
absl::Status CheckAgainstEdges(AttributeRows& rows, const LinkedNodes& nodes,
                               bool first_id_is_known);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_ROW_CHECKS_H_
