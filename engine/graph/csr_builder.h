// Sorts edges into a CSR: a counting sort by row, then a sort of each row.
//
// Rows come out ordered by time if there are times, else by neighbor, and ties
// by edge id, so the order in which the edges arrive does not show.

#ifndef AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_
#define AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_

#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/base/status.h"
#include "engine/graph/csr.h"

namespace aethergraph {

struct CsrLayout {
  uint64_t num_rows = 0;
  uint64_t num_columns = 0;
  uint64_t num_edges = 0;
  EdgeIdSpace id_space;
  TimeKeys times;
};

namespace internal {

absl::StatusOr<Csr> AllocateCsr(const CsrLayout& layout);
void SortRows(const TimeKeys& times, Csr& csr);

template <class Id>
void Scatter(const auto& for_each_edge, Csr& csr) {
  // While edges are placed, cursors[row] moves from the row's start to its end,
  // which is the start of the next.
  const std::span<uint64_t> cursors = csr.offsets.As<uint64_t>().subspan(1);
  for_each_edge([&](NodeId row, NodeId, uint64_t) { ++cursors[row]; });
  uint64_t start = 0;
  for (uint64_t& cursor : cursors) start += std::exchange(cursor, start);
  const std::span<NodeId> neighbors = csr.neighbors.As<NodeId>();
  const std::span<Id> ids = csr.edge_ids.As<Id>();
  for_each_edge([&](NodeId row, NodeId neighbor, uint64_t id) {
    const uint64_t position = cursors[row]++;
    neighbors[position] = neighbor;
    ids[position] = static_cast<Id>(id);
  });
}

}  // namespace internal

// `for_each_edge(visit)` calls `visit(row, neighbor, edge id)` for each edge,
// with all three in range. It is run twice.
absl::StatusOr<Csr> BuildCsr(const CsrLayout& layout,
                             const auto& for_each_edge) {
  AG_ASSIGN_OR_RETURN(Csr csr, internal::AllocateCsr(layout));
  if (csr.id_bytes() == 4) {
    internal::Scatter<uint32_t>(for_each_edge, csr);
  } else {
    internal::Scatter<uint64_t>(for_each_edge, csr);
  }
  internal::SortRows(layout.times, csr);
  return csr;
}

// The edges of `csr`, which need not have been checked, with sorted rows: in
// the same direction, and in the other.
absl::StatusOr<Csr> Resort(const Csr& csr, const TimeKeys& times);
absl::StatusOr<Csr> Transpose(const Csr& csr, const TimeKeys& times);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_
