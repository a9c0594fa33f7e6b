// Takes edges from the rows of tables, for every format.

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

struct EdgeLayout {
  uint32_t src_type = 0;
  uint32_t dst_type = 0;
  LineFormat lines = LineFormat::kEdges;
  Columns columns = {};
  size_t most_fields = SIZE_MAX;  // As many as a header names.
  bool negative_weights = false;
};

struct EdgesRead {
  // One, or with a column of relations one for each, by name.
  std::vector<EdgeList> lists;
  uint64_t rows = 0;
  // The place of the first row that goes on after the columns that were read.
  std::optional<std::string> wider;
};

// The job advances by the tables' sizes.
absl::StatusOr<EdgesRead> ReadEdges(size_t tables, OpenTable open,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder);

// As a stage of its own.
absl::StatusOr<EdgesRead> ReadEdges(const std::shared_ptr<Table>& table,
                                    const EdgeLayout& layout,
                                    GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_READER_H_
