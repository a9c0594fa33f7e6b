// Reads edges from the rows of tables. Every input format uses it.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_READER_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/text/columns.h"

namespace aethergraph {

// How the rows of a table describe edges.
struct EdgeLayout {
  uint32_t src_type = 0;
  uint32_t dst_type = 0;
  LineFormat lines = LineFormat::kEdges;
  Columns columns = {};
  // A row with more fields than this is an error.
  size_t max_fields = SIZE_MAX;
  bool allow_negative_weights =
      false;  // Whether weights below zero are allowed.
};

struct EdgesRead {
  // A single list or, if there is a column of relations, one list for each
  // relation, sorted by name.
  std::vector<EdgeList> lists;
  uint64_t rows = 0;  // The number of rows that were read.
  // The file and line of the first row that has more fields than were read.
  std::optional<std::string> first_wide_row;
};

// Reads the edges of `tables` tables in parallel. The caller begins the job's
// stage, which this advances by the tables' sizes.
absl::StatusOr<EdgesRead> ReadEdges(size_t tables, OpenTable open,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder);

// Reads the edges of one table as a new stage of the job, and passes the
// table's notes on to `builder`.
absl::StatusOr<EdgesRead> ReadEdges(const std::shared_ptr<Table>& table,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_READER_H_
