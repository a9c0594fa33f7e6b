#include "engine/sampling/lookups.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/graph/edge_scan.h"
#include "engine/os/process.h"
#include "engine/reorder/rabbit.h"
#include "engine/sampling/edge_finder.h"
#include "engine/store/flatten.h"

namespace aethergraph {
namespace {

// The number of items that a lookup handles at a time.
constexpr size_t kBlock = 1024;

// Checks that the edge type exists and that `nodes` have rows in it.
absl::Status CheckRows(const Schema& schema, uint32_t edge_type,
                       Direction direction, std::span<const int64_t> nodes) {
  AG_RETURN_IF_ERROR(schema.Check({Kind::kEdge, edge_type}));
  return CheckIds(
      nodes,
      schema.node_types[schema.edge_types[edge_type].row_type(direction)].count,
      "node");
}

// Translates the edge ids that users see to rows of the attribute columns.
absl::StatusOr<std::vector<uint64_t>> RowsOfEdges(
    const Snapshot& snapshot, uint32_t edge_type,
    std::span<const uint64_t> ids) {
  const PublicEdgeIds& public_ids = snapshot.public_ids(edge_type);
  std::vector<uint64_t> rows(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::optional<uint64_t> row = public_ids.RowOf(ids[i]);
    AG_ASSIGN_OR_RETURN(const bool exists,
                        row ? snapshot.HasEdge(edge_type, *row) : false);
    if (!row || !exists) {
      return OutOfRange("edge ", ids[i], " has been deleted");
    }
    rows[i] = *row;
  }
  return rows;
}

absl::Status CheckNotDeleted(const Snapshot& snapshot, TypeId type,
                             std::span<const uint64_t> nodes) {
  for (const uint64_t node : nodes) {
    if (!snapshot.nodes(type.index).IsDeleted(node)) continue;
    return OutOfRange("node ", node, " of ", snapshot.schema().Label(type),
                      " has been deleted");
  }
  return absl::OkStatus();
}

// Answers a FeaturesQuery with `overwritten_only`. If the snapshot's column is
// not the one that RDMA reads, as in a stored tag, that is every row.
absl::StatusOr<Batch> OverwrittenRowsOf(const Snapshot& snapshot,
                                        ColumnId column,
                                        std::span<const uint64_t> rows,
                                        const ReadContext& context) {
  const auto table = snapshot.ResidentTable(column);
  const Shard shard = snapshot.schema().ShardOf(column);
  std::vector<uint64_t> positions;
  std::vector<uint64_t> overwritten;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (table == nullptr || !shard.Owns(rows[i]) ||
        table->OverwrittenAfter(shard.RowOf(rows[i]), snapshot.epoch())) {
      positions.push_back(i);
      overwritten.push_back(rows[i]);
    }
  }
  BatchBuilder batch(snapshot, context);
  AG_RETURN_IF_ERROR(
      batch.AddAttribute<uint64_t>(column.type, column.attribute, overwritten));
  AG_RETURN_IF_ERROR(batch.AddIds<uint64_t>(column.type, kResult, {positions}));
  return std::move(batch).Finish();
}

// Returns a batch whose kResult has `count` values. `fill(begin, block)` writes
// the values from index `begin` on into `block`.
template <class T>
absl::StatusOr<Batch> ResultBatch(const Snapshot& snapshot,
                                  const ReadContext& context,
                                  uint32_t edge_type, uint64_t count,
                                  const auto& fill) {
  AG_RETURN_IF_ERROR(context.CheckReplySize(ByteCount{count} * sizeof(T)));
  BatchBuilder batch(snapshot, context);
  const DType dtype = std::is_same_v<T, bool> ? DType::kBool : DType::kInt64;
  AG_ASSIGN_OR_RETURN(const Buffer out, batch.Add({Kind::kEdge, edge_type},
                                                  kResult, dtype, {count}));
  for (uint64_t begin = 0; begin < count; begin += kBlock) {
    AG_RETURN_IF_ERROR(CheckCancelled(context.cancelled));
    AG_RETURN_IF_ERROR(fill(
        begin,
        out.As<T>().subspan(begin, std::min<uint64_t>(kBlock, count - begin))));
  }
  return std::move(batch).Finish();
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const NeighborsQuery& query,
                             const ReadContext& context) {
  AG_RETURN_IF_ERROR(CheckRows(snapshot.schema(), query.edge_type,
                               query.direction, {&query.node, 1}));
  AG_ASSIGN_OR_RETURN(
      const Adjacency edges,
      snapshot.Edges(query.edge_type, query.direction, context.cancelled));
  const auto node = static_cast<NodeId>(query.node);
  LiveRow row;
  AG_RETURN_IF_ERROR(edges.Open({&node, 1}, &row));
  const uint64_t degree = edges.Degree(row);
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{degree} * sizeof(int64_t)));
  Scratch<NodeId> neighbors;
  AG_RETURN_IF_ERROR(neighbors.Resize(degree));
  NodeId* next = neighbors.data();
  AG_RETURN_IF_ERROR(ForEachEdgeOfRow(
      edges, row, [&](NodeId neighbor, uint64_t) { *next++ = neighbor; }));
  BatchBuilder batch(snapshot, context);
  AG_RETURN_IF_ERROR(batch.AddIds<NodeId>({Kind::kEdge, query.edge_type},
                                          kResult, {neighbors.span()}));
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const DegreesQuery& query,
                             const ReadContext& context) {
  AG_RETURN_IF_ERROR(CheckRows(snapshot.schema(), query.edge_type,
                               query.direction, query.nodes));
  AG_ASSIGN_OR_RETURN(
      const Adjacency edges,
      snapshot.Edges(query.edge_type, query.direction, context.cancelled));
  LiveRows live;
  return ResultBatch<int64_t>(
      snapshot, context, query.edge_type, query.nodes.size(),
      [&](uint64_t begin, std::span<int64_t> out) {
        std::array<NodeId, kBlock> nodes;
        std::array<Row, kBlock> rows;
        std::copy_n(&query.nodes[begin], out.size(), nodes.begin());
        AG_RETURN_IF_ERROR(
            edges.Locate({nodes.data(), out.size()}, rows.data(), live));
        for (size_t i = 0; i < out.size(); ++i) {
          out[i] = static_cast<int64_t>(rows[i].degree);
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const HasEdgesQuery& query,
                             const ReadContext& context) {
  AG_RETURN_IF_ERROR(CheckRows(snapshot.schema(), query.edge_type,
                               Direction::kOut, query.src));
  AG_RETURN_IF_ERROR(
      CheckRows(snapshot.schema(), query.edge_type, Direction::kIn, query.dst));
  if (query.src.size() != query.dst.size()) {
    return Invalid("there are ", query.src.size(), " sources but ",
                   query.dst.size(), " destinations");
  }
  AG_ASSIGN_OR_RETURN(const EdgeFinder edges,
                      EdgeFinder::Of(snapshot, query.edge_type));
  return ResultBatch<bool>(
      snapshot, context, query.edge_type, query.src.size(),
      [&](uint64_t begin, std::span<bool> out) {
        for (size_t i = 0; i < out.size(); ++i) {
          AG_ASSIGN_OR_RETURN(
              out[i], edges.Has(query.src[begin + i], query.dst[begin + i]));
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const FeaturesQuery& query,
                             const ReadContext& context) {
  AG_RETURN_IF_ERROR(snapshot.schema().Check(query.type));
  const TypeInfo& info = snapshot.schema()[query.type];
  AG_ASSIGN_OR_RETURN(const size_t attribute, info.Require(query.name));
  AG_RETURN_IF_ERROR(CheckIds(query.ids,
                              snapshot.schema().PublicIdBound(query.type),
                              NameOf(query.type.kind), query.type.kind));
  AG_RETURN_IF_ERROR(context.CheckReplySize(
      ByteCount{query.ids.size()} * info.attributes[attribute].row_bytes()));
  std::span rows(reinterpret_cast<const uint64_t*>(query.ids.data()),
                 query.ids.size());
  std::vector<uint64_t> translated;
  if (query.type.kind == Kind::kEdge) {
    AG_ASSIGN_OR_RETURN(translated,
                        RowsOfEdges(snapshot, query.type.index, rows));
    rows = translated;
  } else if (info.deleted > 0 && !query.zeros_for_deleted_nodes) {
    AG_RETURN_IF_ERROR(CheckNotDeleted(snapshot, query.type, rows));
  }
  if (query.omit_sharded &&
      snapshot.schema().IsSharded(query.type, info.attributes[attribute])) {
    rows = {};
  }
  if (query.overwritten_only) {
    return OverwrittenRowsOf(snapshot, {query.type, attribute}, rows, context);
  }
  BatchBuilder batch(snapshot, context);
  AG_RETURN_IF_ERROR(batch.AddAttribute(query.type, attribute, rows));
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot, const RowsQuery& query,
                             const ReadContext& context) {
  constexpr size_t kMaxArrays = kMaxTypes * kMaxAttributes;
  const Schema& schema = snapshot.schema();
  std::vector<std::pair<ColumnId, std::span<const uint64_t>>> wanted;
  ByteCount bytes = 0;
  for (const auto& [node_type, attributes, ids] : query.parts) {
    const TypeId type = {Kind::kNode, node_type};
    AG_RETURN_IF_ERROR(schema.Check(type));
    AG_RETURN_IF_ERROR(CheckIds(ids, schema[type].count, "node"));
    if (wanted.size() + attributes.size() > kMaxArrays) {
      return OverLimit("a request names at most ", kMaxArrays, " attributes");
    }
    const std::span nodes(reinterpret_cast<const uint64_t*>(ids.data()),
                          ids.size());
    for (const std::string& name : attributes) {
      AG_ASSIGN_OR_RETURN(const size_t index, schema[type].Require(name));
      bytes +=
          ByteCount{ids.size()} * schema[type].attributes[index].row_bytes();
      wanted.emplace_back(ColumnId{type, index}, nodes);
    }
  }
  AG_RETURN_IF_ERROR(context.CheckReplySize(bytes));
  BatchBuilder batch(snapshot, context);
  for (const auto& [column, nodes] : wanted) {
    AG_RETURN_IF_ERROR(
        batch.AddAttribute(column.type, column.attribute, nodes));
  }
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const PartitionsQuery& query,
                             const ReadContext& context) {
  ByteCount nodes = 0;
  for (const TypeInfo& type : snapshot.schema().node_types) nodes += type.count;
  AG_RETURN_IF_ERROR(context.CheckReplySize(nodes * 2 * sizeof(int64_t)));
  AG_ASSIGN_OR_RETURN(const StaticGraph graph, Flatten(snapshot));
  AG_ASSIGN_OR_RETURN(
      const std::vector<NodeOrder> orders,
      RabbitOrder(graph, std::min<size_t>(query.threads, AvailableCores()),
                  context.cancelled));
  BatchBuilder batch(snapshot, context);
  for (uint32_t index = 0; const auto& [order, partitions] : orders) {
    const TypeId type = {Kind::kNode, index++};
    AG_RETURN_IF_ERROR(batch.AddIds<uint32_t>(type, kOrder, {order}));
    AG_RETURN_IF_ERROR(batch.AddIds<uint32_t>(type, kPartitions, {partitions}));
  }
  return std::move(batch).Finish();
}

}  // namespace aethergraph
