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

// One node's edges: `degree` consecutive positions, starting at `first`.
struct Row {
  // Returns the last `count` positions, or all of them if there are fewer.
  Row Last(uint64_t count) const {
    return degree <= count ? *this : Row{first + degree - count, count};
  }

  uint64_t first = 0;
  uint64_t degree = 0;
};

// The times by which a CSR's rows are sorted. `values` is empty if the rows are
// not sorted by time.
struct TimeKeys {
  std::span<const int64_t> values;  // The time of each edge, by edge id.
  // If set, `values` are the times of the neighbors instead, by node id.
  bool of_neighbors = false;
};

// One direction of an edge type as compressed sparse rows. Immutable. An edge's
// position is its index in `neighbors`.
//
// The arrays may map a file that has not been validated, so code that reads an
// offset, a neighbor or an edge id must check its range, unless CheckOffsets
// and CheckEntries have passed.
struct Csr {
  Buffer offsets;    // uint64[rows + 1]
  Buffer neighbors;  // NodeId[edges]
  // The edge id at each position, in id_bytes() bytes; all bits set means
  // kNoEdgeId. It is empty if each id equals its position, or if
  // `id_space.bound` is zero, in which case no edge has an id.
  Buffer edge_ids;
  EdgeIdSpace id_space;
  uint64_t num_columns = 0;  // Every neighbor is less than this.
  bool sorted = false;       // Whether rows are known to ascend by neighbor.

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

  // Returns the row of `node`, which must be below num_rows(), or an error if
  // its offsets are damaged.
  absl::StatusOr<Row> RowOf(uint64_t node) const;

  // Returns the node whose row has `position`. CheckOffsets must have passed.
  NodeId RowAt(uint64_t position) const;

  // Calls `visit(row, neighbor, edge id)` for each edge, in order of position.
  // CheckOffsets must have passed.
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

  // CheckOffsets validates the offsets, in time linear in the nodes.
  // CheckEntries validates the neighbors and edge ids, in time linear in the
  // edges. CheckAll does both.
  absl::Status CheckOffsets() const;
  absl::Status CheckEntries() const;
  absl::Status CheckAll() const;

  // Returns the error for a neighbor or an edge id at `position` that is out of
  // range.
  absl::Status BadEntry(uint64_t position) const;

  // Whether each edge occurs as often as its reverse. It compares sums of
  // hashes in one sequential pass, and so is wrong with probability 2^-64.
  bool IsSymmetric() const;
};

// Returns a CSR without rows.
const Csr& EmptyCsr();

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CSR_H_
