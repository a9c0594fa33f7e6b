#ifndef AETHERGRAPH_ENGINE_GRAPH_CSR_H_
#define AETHERGRAPH_ENGINE_GRAPH_CSR_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/schema.h"

namespace aethergraph {

// A run of positions in a CSR's neighbors.
struct Row {
  uint64_t first = 0;
  uint64_t degree = 0;
};

// The times that order a CSR's rows, if any do.
struct TimeKeys {
  std::span<const int64_t> values;  // By edge id, or else by neighbor.
  bool of_neighbors = false;
};

// One direction of an edge type as compressed sparse rows. Immutable.
//
// The arrays may be a mapped file that nobody has checked, so whoever reads an
// offset or a neighbor checks it, unless CheckOffsets and CheckEntries passed.
struct Csr {
  Buffer offsets;    // uint64[rows + 1]
  Buffer neighbors;  // NodeId[edges]
  // By position, of id_bytes() each; all ones is kNoEdgeId. Empty if each id is
  // its position, or if the id space is empty and so no edge has one.
  Buffer edge_ids;
  EdgeIdSpace id_space;
  uint64_t num_columns = 0;  // Neighbors are below this.
  bool sorted = false;       // Rows are known to ascend by neighbor.

  size_t id_bytes() const { return id_space.bound <= UINT32_MAX ? 4 : 8; }

  uint64_t num_rows() const { return offsets.size() / sizeof(uint64_t) - 1; }
  uint64_t num_edges() const { return neighbors.size() / sizeof(NodeId); }
  uint64_t bytes() const {
    return offsets.size() + neighbors.size() + edge_ids.size();
  }

  uint64_t EdgeId(uint64_t position) const {
    if (edge_ids.empty()) return id_space.bound == 0 ? kNoEdgeId : position;
    if (id_bytes() == 8) return edge_ids.As<uint64_t>()[position];
    const uint32_t id = edge_ids.As<uint32_t>()[position];
    return id == UINT32_MAX ? kNoEdgeId : id;
  }

  // `node` is below num_rows().
  absl::StatusOr<Row> RowOf(uint64_t node) const;

  // Calls `visit(row, neighbor, edge id)` in order. Needs checked offsets.
  void ForEachEdge(auto visit) const { ForEachEdge(0, num_rows(), visit); }
  void ForEachEdge(uint64_t first_row, uint64_t end_row, auto visit) const {
    const std::span<const uint64_t> bounds = offsets.As<uint64_t>();
    const std::span<const NodeId> columns = neighbors.As<NodeId>();
    for (uint64_t row = first_row; row < end_row; ++row) {
      for (uint64_t i = bounds[row], end = bounds[row + 1]; i < end; ++i) {
        visit(static_cast<NodeId>(row), columns[i], EdgeId(i));
      }
    }
  }

  // Linear in the nodes, and in the edges.
  absl::Status CheckOffsets() const;
  absl::Status CheckEntries() const;
  absl::Status CheckAll() const;

  // Why the entry at `position` is out of range.
  absl::Status BadEntry(uint64_t position) const;

  // Whether each edge occurs as often as its reverse. Compares sums of hashes,
  // so it is one sequential pass, and wrong with probability 2^-64.
  bool IsSymmetric() const;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CSR_H_
