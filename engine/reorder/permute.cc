#include "engine/reorder/permute.h"

#include <algorithm>
#include <utility>

#include "engine/base/bitmap.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

// Indexed by node type and then by old id.
using NewIds = std::vector<std::vector<NodeId>>;

// Returns the inverse of `order`, or an error unless it is a permutation of
// `count` nodes.
absl::StatusOr<std::vector<NodeId>> Invert(std::span<const int64_t> order,
                                           uint64_t count) {
  if (order.size() != count) {
    return Invalid("the permutation has ", order.size(), " ids, but there are ",
                   count, " nodes");
  }
  AG_RETURN_IF_ERROR(CheckIds(order, count, "node"));
  std::vector<NodeId> inverse(count);
  for (size_t i = 0; i < count; ++i) inverse[order[i]] = i;
  for (size_t i = 0; i < count; ++i) {
    if (inverse[order[i]] == i) continue;
    return Invalid("node ", order[i],
                   " is in the permutation twice, at positions ", i, " and ",
                   inverse[order[i]]);
  }
  return inverse;
}

absl::StatusOr<Array> PermuteRows(const Array& column,
                                  std::span<const int64_t> order) {
  return GatherArray(
      column, {reinterpret_cast<const uint64_t*>(order.data()), order.size()});
}

absl::StatusOr<Topology::Parts> PermuteEdges(const StaticGraph& graph,
                                             uint32_t type,
                                             const NewIds& new_ids) {
  const EdgeTypeInfo& info = graph.schema().edge_types[type];
  const Topology& topology = graph.topology(type);
  Topology::Parts parts = {.symmetric = topology.symmetric(),
                           .public_ids = topology.public_ids()};
  if (info.timed()) {
    parts.times =
        graph.column({Kind::kEdge, type}, *info.Require(kTimeAttribute)).data;
  }
  const Csr& csr = topology.any();
  AG_RETURN_IF_ERROR(csr.CheckAll());
  const Direction direction = &csr == topology.IndexIfBuilt(Direction::kOut)
                                  ? Direction::kOut
                                  : Direction::kIn;
  const std::vector<NodeId>& rows = new_ids[info.row_type(direction)];
  const std::vector<NodeId>& columns = new_ids[info.neighbor_type(direction)];
  AG_ASSIGN_OR_RETURN(
      parts.index(direction),
      BuildCsr({rows.size(),
                columns.size(),
                info.count,
                info.ids,
                {parts.times.As<int64_t>()}},
               [&](auto visit) {
                 csr.ForEachEdge([&](NodeId row, NodeId neighbor, uint64_t id) {
                   visit(rows[row], columns[neighbor], id);
                 });
               }));
  return parts;
}

absl::Status PermuteIdMap(const StaticGraph& graph, TypeId type,
                          std::span<const int64_t> order,
                          std::span<const NodeId> new_ids,
                          StaticGraph& permuted) {
  if (graph.schema()[type].external_ids == ExternalIds::kNone) {
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(IdMap moved,
                      graph.id_map(type.index).Permuted(order, new_ids));
  return permuted.SetIdMap(type.index, std::move(moved));
}

absl::Status PermuteDeletedNodes(const StaticGraph& graph, TypeId type,
                                 std::span<const NodeId> new_ids,
                                 StaticGraph& permuted) {
  const Buffer old = graph.deleted_nodes(type.index);
  if (old.empty()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(Buffer moved, Allocate((new_ids.size() + 7) / 8));
  for (uint64_t node = 0; node < old.size() * 8; ++node) {
    if (IsMarked(old.bytes(), node)) Mark(moved.bytes(), new_ids[node]);
  }
  return permuted.SetDeletedNodes(type.index, std::move(moved));
}

}  // namespace

absl::StatusOr<StaticGraph> Permute(
    const StaticGraph& graph, std::span<const std::vector<int64_t>> orders) {
  const Schema& schema = graph.schema();
  if (orders.size() != schema.node_types.size()) {
    return Invalid("there are ", orders.size(), " permutations for ",
                   schema.node_types.size(), " node types");
  }
  AG_RETURN_IF_ERROR(schema.shard.CheckWhole("be reordered"));
  AG_RETURN_IF_ERROR(graph.RunDeferredChecks());
  StaticGraph permuted;
  NewIds new_ids;
  for (const TypeId type : schema.types()) {
    const TypeInfo& info = schema[type];
    if (type.kind == Kind::kNode) {
      AG_ASSIGN_OR_RETURN(
          new_ids.emplace_back(),
          At(schema.Label(type), Invert(orders[type.index], info.count)));
      AG_RETURN_IF_ERROR(permuted.AddNodeType(info.name, info.count));
      AG_RETURN_IF_ERROR(PermuteIdMap(graph, type, orders[type.index],
                                      new_ids.back(), permuted));
      AG_RETURN_IF_ERROR(
          PermuteDeletedNodes(graph, type, new_ids.back(), permuted));
    } else {
      const EdgeTypeInfo& edges = schema.edge_types[type.index];
      AG_ASSIGN_OR_RETURN(Topology::Parts parts,
                          PermuteEdges(graph, type.index, new_ids));
      AG_RETURN_IF_ERROR(permuted.AddEdgeType(edges.src, edges.name, edges.dst,
                                              std::move(parts)));
    }
    for (size_t i = 0; i < info.attributes.size(); ++i) {
      Array column = graph.column(type, i);
      if (type.kind == Kind::kNode) {
        AG_ASSIGN_OR_RETURN(column, PermuteRows(column, orders[type.index]));
      }
      AG_RETURN_IF_ERROR(permuted.RestoreAttribute(
          type, info.attributes[i].name, std::move(column)));
    }
  }
  AG_RETURN_IF_ERROR(permuted.CopyMirrors(schema));
  return permuted;
}

}  // namespace aethergraph
