#ifndef AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_
#define AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <ranges>
#include <span>

#include "absl/status/status.h"
#include "engine/base/status.h"
#include "engine/graph/adjacency.h"

namespace aethergraph {

// Calls `visit(neighbor, edge id)` for each edge of a row from `edges.Open`, in
// order. It is faster than resolving all the row's positions.
absl::Status ForEachEdgeOfRow(const Adjacency& edges, const LiveRow& row,
                              const auto& visit) {
  const Csr& base = edges.base();
  const std::span<const NodeId> neighbors = edges.BaseNeighbors(row);
  uint64_t offset = 0;   // Of the next edge of the base row.
  uint32_t deleted = 0;  // How many deleted edges lie before that.
  uint64_t gap = edges.DeletedOffset(row, deleted);
  absl::Status status;
  const auto visit_base_until = [&](uint64_t end) {
    for (; offset < end; ++offset) {
      const uint64_t id = base.EdgeId(row.base.first + offset);
      if (offset == gap) {
        gap = edges.DeletedOffset(row, ++deleted);
      } else if (neighbors[offset] < base.num_columns &&
                 base.id_space.Contains(id)) [[likely]] {
        visit(neighbors[offset], id);
      } else if (status.ok()) {
        status = base.BadEntry(row.base.first + offset);
      }
    }
  };
  if (row.inserted != kNull) {
    edges.ForEachInserted(row, [&](uint32_t place, const RowEdge& edge) {
      visit_base_until(place);
      visit(edge.neighbor, edge.id);
    });
  }
  visit_base_until(row.base.degree);
  return status;
}

// Opens the rows of `nodes`, which is a sized range with random access, and
// calls `visit(node, row)` for each until that returns an error.
absl::Status ForEachRow(const Adjacency& edges, const auto& nodes,
                        const auto& visit) {
  std::array<NodeId, kLiveBlock> block;
  std::array<LiveRow, kLiveBlock> rows;
  const auto size = static_cast<uint64_t>(nodes.size());
  for (uint64_t first = 0; first < size; first += kLiveBlock) {
    const size_t count = std::min<uint64_t>(kLiveBlock, size - first);
    for (size_t i = 0; i < count; ++i) block[i] = nodes[first + i];
    AG_RETURN_IF_ERROR(edges.Open({block.data(), count}, rows.data()));
    for (size_t i = 0; i < count; ++i) {
      AG_RETURN_IF_ERROR(visit(block[i], rows[i]));
    }
  }
  return absl::OkStatus();
}

// Calls `visit(row, neighbor, edge id)` for each edge in those rows.
absl::Status ForEachEdge(const Adjacency& edges, const auto& nodes,
                         const auto& visit) {
  return ForEachRow(edges, nodes, [&](NodeId node, const LiveRow& row) {
    return ForEachEdgeOfRow(edges, row, [&](NodeId neighbor, uint64_t id) {
      visit(node, neighbor, id);
    });
  });
}

// Returns the ids of `count` nodes, as ForEachEdge takes them.
inline auto AllNodes(uint64_t count) {
  return std::views::iota(uint64_t{0}, count);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_
