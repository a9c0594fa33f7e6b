#ifndef AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_
#define AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <span>

#include "absl/status/status.h"
#include "engine/base/status.h"
#include "engine/graph/adjacency.h"

namespace aethergraph {

// Calls `visit(row, neighbor, edge id)` for each edge in the rows of `nodes`,
// which is a sized range with random access.
absl::Status ForEachEdge(const Adjacency& edges, const auto& nodes,
                         const auto& visit) {
  LiveRows live;
  std::array<NodeId, kLiveBlock> block;
  std::array<Row, kLiveBlock> rows;
  std::array<uint64_t, kLiveBlock> positions;
  std::array<NodeId, kLiveBlock> neighbors;
  const auto size = static_cast<uint64_t>(nodes.size());
  for (uint64_t first = 0; first < size; first += kLiveBlock) {
    const size_t count = std::min(kLiveBlock, size - first);
    for (size_t i = 0; i < count; ++i) block[i] = nodes[first + i];
    AG_RETURN_IF_ERROR(edges.Locate({block.data(), count}, rows.data(), live));
    for (size_t i = 0; i < count; ++i) {
      for (uint64_t done = 0; done < rows[i].degree; done += kLiveBlock) {
        const auto part = std::span(positions).first(
            std::min(kLiveBlock, rows[i].degree - done));
        std::ranges::iota(part, rows[i].first + done);
        AG_RETURN_IF_ERROR(edges.Resolve(part, neighbors.data(), live));
        for (size_t j = 0; j < part.size(); ++j) {
          visit(block[i], neighbors[j], part[j]);
        }
      }
    }
  }
  return absl::OkStatus();
}

// Returns the ids of `count` nodes, as ForEachEdge takes them.
inline auto AllNodes(uint64_t count) {
  return std::views::iota(uint64_t{0}, count);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EDGE_SCAN_H_
