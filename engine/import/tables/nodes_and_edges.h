// Hands the rows that were read to the GraphBuilder, as nodes or as edges.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_NODES_AND_EDGES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_NODES_AND_EDGES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "engine/import/tables/table_rows.h"

namespace aethergraph {

// Refuses a node table in which two rows have the same id.
absl::Status CheckIdsDiffer(TableRows& rows, const NumberedNodes& nodes);

// Puts the rows of one column of a node table in the order of the nodes.
absl::StatusOr<Array> InNodeOrder(TableRows& rows, FinishedColumn column,
                                  uint64_t count, Job& job);

// Returns a list of the edges for each relation, in the order of their names,
// and empties `rows`. The nodes must have been numbered.
absl::StatusOr<std::vector<EdgeList>> ToEdgeLists(
    TableRows& rows, std::vector<FinishedColumn> columns, EdgeList blank,
    GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_NODES_AND_EDGES_H_
