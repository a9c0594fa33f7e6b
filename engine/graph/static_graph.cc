#include "engine/graph/static_graph.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "engine/base/bitmap.h"
#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

// Returns `column` with zeros, or empty rows, where `bitmap` marks them. A
// dense column is copied only if one of those is not zero yet.
absl::StatusOr<Array> WithZerosFor(const Buffer& bitmap, const Array& column) {
  if (IsRagged(column.dtype)) {
    return TakeRows(column, column.rows(), [&](uint64_t row) {
      return IsMarked(bitmap.bytes(), row) ? column.rows() : row;
    });
  }
  const size_t row_bytes = column.row_bytes();
  Buffer copy;
  for (uint64_t row = 0;
       row < std::min<uint64_t>(column.rows(), 8 * bitmap.size()); ++row) {
    if (!IsMarked(bitmap.bytes(), row)) continue;
    const auto bytes =
        column.data.Slice(row * row_bytes, row_bytes).As<uint8_t>();
    if (std::ranges::count(bytes, 0) == std::ssize(bytes)) continue;
    if (copy.empty()) {
      AG_ASSIGN_OR_RETURN(copy, CopyOf(column.data.bytes()));
    }
    std::fill_n(copy.data() + row * row_bytes, row_bytes, std::byte{0});
  }
  return copy.empty() ? column : Array{column.dtype, column.shape, copy};
}

}  // namespace

absl::StatusOr<StaticGraph> StaticGraph::Homogeneous(Topology::Parts edges) {
  StaticGraph graph;
  AG_RETURN_IF_ERROR(
      graph.AddNodeType(kDefaultNodeType, Topology(edges).any().num_rows()));
  AG_RETURN_IF_ERROR(
      graph.AddEdgeType(0, kDefaultRelation, 0, std::move(edges)));
  return graph;
}

absl::Status StaticGraph::AddNodeType(std::string name, uint64_t count) {
  return schema_.AddNodeType(std::move(name), count);
}

absl::Status StaticGraph::AddEdgeType(uint32_t src, std::string relation,
                                      uint32_t dst, Topology::Parts edges) {
  auto topology = std::make_shared<const Topology>(std::move(edges));
  Schema schema = schema_;
  AG_RETURN_IF_ERROR(schema.AddEdgeType(src, std::move(relation), dst));
  EdgeTypeInfo& info = schema.edge_types.back();
  info.count = topology->any().num_edges();
  info.ids = topology->any().id_space;
  info.dropped_ids = topology->public_ids().dropped;
  if (topology->public_ids().moved.As<uint64_t>().size() > info.ids.bound) {
    return Invalid("edge type ", Quote(info.name), " has more ids than rows");
  }
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    const Csr* index = topology->IndexIfBuilt(direction);
    if (index != nullptr &&
        (index->num_rows() !=
             schema.node_types[info.row_type(direction)].count ||
         index->num_columns !=
             schema.node_types[info.neighbor_type(direction)].count ||
         index->num_edges() != info.count ||
         (index->edge_ids.empty() && info.count > 0 &&
          !info.ids.Contains(index->EdgeId(info.count - 1))))) {
      return Invalid("an index of edge type ", Quote(info.name), " has ",
                     index->num_rows(), " rows and ", index->num_edges(),
                     " edges, which does not fit the graph");
    }
  }
  schema_ = std::move(schema);
  topologies_.push_back(std::move(topology));
  return absl::OkStatus();
}

absl::Status StaticGraph::SetAttribute(TypeId type, const std::string& name,
                                       const Array& values) {
  AG_RETURN_IF_ERROR(schema_.shard.CheckWhole("be changed"));
  if (IsRagged(values.dtype)) {
    AG_RETURN_IF_ERROR(At("attribute " + Quote(name), CheckRagged(values)));
  }
  StaticGraph changed = *this;
  const bool reorders = type.kind == Kind::kEdge && name == kTimeAttribute;
  AG_ASSIGN_OR_RETURN(const Array rows,
                      At(Quote(name), WithoutDroppedRows(type, values)));
  AG_RETURN_IF_ERROR(changed.RestoreAttribute(type, name, rows));
  if (schema_[type].deleted > 0) {
    Array& column =
        changed.columns_[type][*changed.schema_[type].Require(name)];
    AG_ASSIGN_OR_RETURN(column,
                        WithZerosFor(deleted_nodes(type.index), column));
  }
  if (reorders) {
    const bool timed = changed.schema_.edge_types[type.index].timed();
    AG_RETURN_IF_ERROR(changed.SortByTime(type.index, timed ? rows : Array()));
  }
  *this = std::move(changed);
  return absl::OkStatus();
}

absl::StatusOr<Array> StaticGraph::WithoutDroppedRows(
    TypeId type, const Array& values) const {
  AG_RETURN_IF_ERROR(schema_.Check(type));
  const uint64_t count = schema_.IdBound(type);
  if (count == schema_.PublicIdBound(type)) return values;
  AG_RETURN_IF_ERROR(ByteSize(values.dtype, values.shape).status());
  if (values.rows() != schema_.PublicIdBound(type)) {
    return Invalid("there are ", values.rows(), " rows for ",
                   schema_.PublicIdBound(type),
                   " edge ids, those of deleted edges included");
  }
  return topology(type.index).public_ids().KeptRowsOf(values);
}

absl::Status StaticGraph::RestoreAttribute(TypeId type, std::string name,
                                           Array values) {
  AG_RETURN_IF_ERROR(schema_.Check(type));
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      At(Quote(name), ByteSize(values.dtype, values.shape)));
  const uint64_t rows =
      schema_.RowCount(type, {name, values.dtype, values.row_shape()});
  if (values.rows() != rows || values.data.size() != size) {
    return Invalid("attribute ", Quote(name), " has ", values.rows(),
                   " rows, but there are ", rows, " ", NameOf(type.kind), "s");
  }
  TypeInfo& info = schema_[type];
  const size_t index = info.Find(name).value_or(info.attributes.size());
  if (index == info.attributes.size()) {
    AG_RETURN_IF_ERROR(schema_.AddAttribute(type, {.name = name}));
  }
  columns_[type].resize(info.attributes.size());
  info.attributes[index] = {std::move(name), values.dtype, values.row_shape()};
  columns_[type][index] = std::move(values);
  return absl::OkStatus();
}

absl::Status StaticGraph::SetIdMap(uint32_t node_type, IdMap map) {
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kNode, node_type}));
  AG_RETURN_IF_ERROR(map.CheckShape());
  TypeInfo& info = schema_.node_types[node_type];
  if (map.size() > info.count) {
    return Invalid("there are ", map.size(), " external ids for ", info.count,
                   " nodes");
  }
  info.external_ids = map.kind();
  id_maps_[node_type] = std::move(map);
  return absl::OkStatus();
}

absl::Status StaticGraph::SetDeletedNodes(uint32_t node_type, Buffer bitmap) {
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kNode, node_type}));
  TypeInfo& info = schema_.node_types[node_type];
  const std::span<const uint8_t> bits = bitmap.As<uint8_t>();
  if (!bits.empty() &&
      (bits.size() - 1) * 8 + std::bit_width(bits.back()) > info.count) {
    return Invalid("nodes are marked as deleted beyond the ", info.count,
                   " that there are");
  }
  info.deleted = 0;
  for (const uint8_t byte : bits) info.deleted += std::popcount(byte);
  deleted_nodes_[node_type] = std::move(bitmap);
  return absl::OkStatus();
}

absl::Status StaticGraph::CopyMirrors(const Schema& schema) {
  for (uint32_t type = 0; const EdgeTypeInfo& info : schema.edge_types) {
    AG_RETURN_IF_ERROR(schema_.SetMirror(type++, info.mirror));
  }
  return absl::OkStatus();
}

Buffer StaticGraph::deleted_nodes(uint32_t node_type) const {
  const auto found = deleted_nodes_.find(node_type);
  return found == deleted_nodes_.end() ? Buffer() : found->second;
}

bool StaticGraph::on_disk() const {
  return std::ranges::any_of(
      columns_ | std::views::values | std::views::join,
      [](const Array& column) { return column.reader != nullptr; });
}

absl::Status StaticGraph::SortByTime(uint32_t edge_type, const Array& times) {
  const Topology& old = topology(edge_type);
  Topology::Parts parts = {.symmetric = old.symmetric(),
                           .times = times.data,
                           .public_ids = old.public_ids()};
  Job job;
  AG_ASSIGN_OR_RETURN(
      (old.IndexIfBuilt(Direction::kOut) != nullptr ? parts.out : parts.in),
      SortRows(old.any(), {times.As<int64_t>()}, job));
  topologies_[edge_type] = std::make_shared<const Topology>(std::move(parts));
  return absl::OkStatus();
}

absl::Status StaticGraph::SortByNeighbor(Indexes indexes) {
  for (uint32_t type = 0; type < topologies_.size(); ++type) {
    const Topology& old = topology(type);
    // Only bare files have unsorted rows, and they hold out-edges.
    const Csr* const out = old.IndexIfBuilt(Direction::kOut);
    if (out == nullptr || out->sorted || schema_.edge_types[type].timed() ||
        (indexes == Indexes::kIn && !old.symmetric())) {
      continue;
    }
    Topology::Parts parts = {.symmetric = old.symmetric(),
                             .public_ids = old.public_ids()};
    AG_ASSIGN_OR_RETURN(parts.out, SortedByNeighbor(*out));
    topologies_[type] = std::make_shared<const Topology>(std::move(parts));
  }
  return absl::OkStatus();
}

absl::Status StaticGraph::RunDeferredChecks() const {
  for (const Check& check : deferred_) AG_RETURN_IF_ERROR(check());
  return absl::OkStatus();
}

uint64_t StaticGraph::bytes() const {
  uint64_t total = 0;
  for (const auto& topology : topologies_) total += topology->bytes();
  for (const auto& [type, columns] : columns_) {
    for (const Array& column : columns) total += column.data.size();
  }
  for (const auto& [type, map] : id_maps_) total += map.bytes();
  return total;
}

}  // namespace aethergraph
