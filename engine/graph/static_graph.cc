#include "engine/graph/static_graph.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {
namespace {

absl::Status CheckTypeCount(size_t count, Kind kind) {
  if (count < kMaxTypes) return absl::OkStatus();
  return OverLimit("a graph has at most ", kMaxTypes, " ", NameOf(kind),
                   " types");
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
  AG_RETURN_IF_ERROR(CheckName(name));
  AG_RETURN_IF_ERROR(CheckTypeCount(schema_.node_types.size(), Kind::kNode));
  AG_RETURN_IF_ERROR(CheckNodeCount(count));
  if (std::ranges::contains(schema_.node_types, name, &TypeInfo::name)) {
    return Invalid("node type ", Quote(name), " exists already");
  }
  schema_.node_types.push_back({.name = std::move(name), .count = count});
  return absl::OkStatus();
}

absl::Status StaticGraph::AddEdgeType(uint32_t src, std::string relation,
                                      uint32_t dst, Topology::Parts edges) {
  AG_RETURN_IF_ERROR(CheckName(relation));
  AG_RETURN_IF_ERROR(CheckTypeCount(schema_.edge_types.size(), Kind::kEdge));
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kNode, std::max(src, dst)}));
  for (const EdgeTypeInfo& other : schema_.edge_types) {
    if (other.src == src && other.name == relation && other.dst == dst) {
      return Invalid("edge type ", Quote(relation), " exists already");
    }
  }
  auto topology = std::make_shared<const Topology>(std::move(edges));
  EdgeTypeInfo info = {
      {.name = std::move(relation), .count = topology->any().num_edges()},
      src,
      dst};
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    const Csr* index = topology->Built(direction);
    if (index != nullptr &&
        (index->num_rows() !=
             schema_.node_types[info.row_type(direction)].count ||
         index->num_columns !=
             schema_.node_types[info.neighbor_type(direction)].count ||
         index->num_edges() != info.count)) {
      return Invalid("an index of edge type ", Quote(info.name), " has ",
                     index->num_rows(), " rows and ", index->num_edges(),
                     " edges, which does not fit the graph");
    }
  }
  schema_.edge_types.push_back(std::move(info));
  topologies_.push_back(std::move(topology));
  return absl::OkStatus();
}

absl::Status StaticGraph::SetAttribute(TypeId type, std::string name,
                                       Array values) {
  StaticGraph changed = *this;
  const bool reorders = type.kind == Kind::kEdge && name == kTimeAttribute;
  AG_RETURN_IF_ERROR(changed.RestoreAttribute(type, std::move(name), values));
  if (reorders) {
    const bool timed = changed.schema_.edge_types[type.index].timed();
    AG_RETURN_IF_ERROR(
        changed.SortByTime(type.index, timed ? values : Array()));
  }
  *this = std::move(changed);
  return absl::OkStatus();
}

absl::Status StaticGraph::RestoreAttribute(TypeId type, std::string name,
                                           Array values) {
  AG_RETURN_IF_ERROR(schema_.Check(type));
  AG_RETURN_IF_ERROR(CheckName(name));
  TypeInfo& info = schema_[type];
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      At(Quote(name), ByteSize(values.dtype, values.shape)));
  if (values.rows() != info.count || values.data.size() != size) {
    return Invalid("attribute ", Quote(name), " has ", values.rows(),
                   " rows, but there are ", info.count, " ", NameOf(type.kind),
                   "s");
  }
  const size_t index = info.Find(name).value_or(info.attributes.size());
  if (index == kMaxAttributes) {
    return OverLimit("a type has at most ", kMaxAttributes, " attributes");
  }
  info.attributes.resize(std::max(info.attributes.size(), index + 1));
  columns_[type].resize(info.attributes.size());
  info.attributes[index] = {std::move(name), values.dtype, values.row_shape()};
  columns_[type][index] = std::move(values);
  return absl::OkStatus();
}

absl::Status StaticGraph::SortByTime(uint32_t edge_type, const Array& times) {
  const Topology& old = topology(edge_type);
  Topology::Parts parts = {.symmetric = old.symmetric(), .times = times.data};
  AG_ASSIGN_OR_RETURN(
      (old.Built(Direction::kOut) != nullptr ? parts.out : parts.in),
      Resort(old.any(), times.As<int64_t>()));
  topologies_[edge_type] = std::make_shared<const Topology>(std::move(parts));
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
  return total;
}

}  // namespace aethergraph
