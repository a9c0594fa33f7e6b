#include "engine/graph/edge_input.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Copies `ids` as NodeIds, and checks that each is below `count`. The copy is
// private, so the caller's threads cannot change an id between the check and
// its use. `role` names the ids in an error.
template <class Id>
absl::StatusOr<Buffer> CopyAsNodeIds(std::span<const Id> ids, uint64_t count,
                                     std::string_view role) {
  AG_ASSIGN_OR_RETURN(Buffer narrow, AllocateFor<NodeId>(ids.size()));
  const std::span<NodeId> out = narrow.As<NodeId>();
  for (size_t edge = 0; edge < ids.size(); ++edge) {
    const Id id = ids[edge];
    if (static_cast<uint64_t>(id) >= count) {
      return OutOfRange("edge ", edge, " has ", role, " ", id,
                        ", which is out of range: there are ", count, " nodes");
    }
    out[edge] = static_cast<NodeId>(id);
  }
  return narrow;
}

absl::StatusOr<Buffer> CheckedNodeIds(const Array& ids, uint64_t count,
                                      std::string_view role) {
  AG_RETURN_IF_ERROR(CheckNodeCount(count));
  if (ids.dtype == DType::kInt64) {
    return CopyAsNodeIds<int64_t>(ids.As<int64_t>(), count, role);
  }
  if (ids.dtype == DType::kUInt32) {
    return CopyAsNodeIds<uint32_t>(ids.As<uint32_t>(), count, role);
  }
  return Invalid("ids must be int64 or uint32, not ", NameOf(ids.dtype));
}

}  // namespace

absl::StatusOr<Topology::Parts> IndexEdges(uint64_t num_src, uint64_t num_dst,
                                           const Array& src, const Array& dst,
                                           Direction direction) {
  AG_ASSIGN_OR_RETURN(Buffer rows, CheckedNodeIds(src, num_src, "source"));
  AG_ASSIGN_OR_RETURN(Buffer columns,
                      CheckedNodeIds(dst, num_dst, "destination"));
  const uint64_t count = rows.As<NodeId>().size();
  CsrLayout layout = {num_src, num_dst, count, {.bound = count}, {}};
  if (rows.size() != columns.size()) {
    return Invalid("there are ", layout.num_edges, " sources but ",
                   columns.As<NodeId>().size(), " destinations");
  }
  if (direction == Direction::kIn) {
    std::swap(rows, columns);
    std::swap(layout.num_rows, layout.num_columns);
  }
  Topology::Parts parts;
  AG_ASSIGN_OR_RETURN(parts.index(direction), BuildCsr(layout, [&](auto visit) {
                        for (uint64_t id = 0; id < layout.num_edges; ++id) {
                          visit(rows.As<NodeId>()[id], columns.As<NodeId>()[id],
                                id);
                        }
                      }));
  return parts;
}

absl::StatusOr<Topology::Parts> IndexCsr(const Array& offsets,
                                         const Array& neighbors,
                                         bool symmetric) {
  if (offsets.dtype != DType::kInt64 || offsets.data.empty()) {
    return Invalid(
        "offsets must be int64, with one entry more than there are nodes");
  }
  Csr csr;
  AG_ASSIGN_OR_RETURN(csr.offsets, CopyOf(offsets.data.bytes()));
  csr.num_columns = csr.num_rows();
  AG_ASSIGN_OR_RETURN(
      csr.neighbors, CheckedNodeIds(neighbors, csr.num_columns, "destination"));
  csr.id_space.bound = csr.num_edges();
  if (const absl::Status status = csr.CheckOffsets(); !status.ok()) {
    return Invalid(status.message());
  }
  if (symmetric && !csr.IsSymmetric()) {
    return Invalid("the graph is not symmetric: some edge lacks its reverse");
  }
  AG_ASSIGN_OR_RETURN(csr, SortedByNeighbor(std::move(csr)));
  return Topology::Parts{.out = std::move(csr), .symmetric = symmetric};
}

}  // namespace aethergraph
