#include "engine/graph/csr_builder.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <vector>

#include "engine/base/memory.h"

namespace aethergraph {
namespace {

template <class Id>
void SortRowsOf(const TimeKeys& times, Csr& csr) {
  const std::span<const uint64_t> offsets = csr.offsets.As<uint64_t>();
  const std::span<NodeId> neighbors = csr.neighbors.As<NodeId>();
  const std::span<Id> ids = csr.edge_ids.As<Id>();
  std::vector<std::tuple<int64_t, Id, NodeId>> entries;
  bool ids_are_positions = true;
  for (uint64_t row = 0; row < csr.num_rows(); ++row) {
    entries.clear();
    for (uint64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      const int64_t key =
          times.values.empty()
              ? neighbors[i]
              : times.values[times.of_neighbors ? neighbors[i] : ids[i]];
      entries.emplace_back(key, ids[i], neighbors[i]);
    }
    if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);
    for (uint64_t i = offsets[row]; const auto& [key, id, neighbor] : entries) {
      neighbors[i] = neighbor;
      ids[i] = id;
      ids_are_positions &= id == i++;
    }
  }
  if (ids_are_positions || csr.id_space.bound == 0) csr.edge_ids = Buffer();
}

}  // namespace

namespace internal {

absl::StatusOr<Csr> AllocateCsr(const CsrLayout& layout) {
  Csr csr = {.id_space = layout.id_space,
             .num_columns = layout.num_columns,
             .sorted = layout.times.values.empty()};
  AG_ASSIGN_OR_RETURN(csr.offsets, AllocateFor<uint64_t>(layout.num_rows + 1));
  AG_ASSIGN_OR_RETURN(csr.neighbors, AllocateFor<NodeId>(layout.num_edges));
  AG_ASSIGN_OR_RETURN(csr.edge_ids,
                      Allocate(layout.num_edges * csr.id_bytes()));
  return csr;
}

void SortRows(const TimeKeys& times, Csr& csr) {
  if (csr.id_bytes() == 4) {
    SortRowsOf<uint32_t>(times, csr);
  } else {
    SortRowsOf<uint64_t>(times, csr);
  }
}

}  // namespace internal

absl::StatusOr<Csr> Resort(const Csr& csr, const TimeKeys& times) {
  AG_RETURN_IF_ERROR(csr.CheckAll());
  return BuildCsr(
      {csr.num_rows(), csr.num_columns, csr.num_edges(), csr.id_space, times},
      [&](auto visit) { csr.ForEachEdge(visit); });
}

absl::StatusOr<Csr> Transpose(const Csr& csr, const TimeKeys& times) {
  AG_RETURN_IF_ERROR(csr.CheckAll());
  return BuildCsr(
      {csr.num_columns, csr.num_rows(), csr.num_edges(), csr.id_space, times},
      [&](auto visit) {
        csr.ForEachEdge([&](NodeId row, NodeId neighbor, uint64_t id) {
          visit(neighbor, row, id);
        });
      });
}

}  // namespace aethergraph
