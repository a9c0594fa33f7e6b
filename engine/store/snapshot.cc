#include "engine/store/snapshot.h"

#include <algorithm>
#include <numeric>

#include "absl/base/no_destructor.h"
#include "engine/base/memory.h"
#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {
namespace {

// The base of an edge type that is newer than the base.
const Csr& EmptyCsr() {
  static constexpr uint64_t kOffsets[] = {0};
  static const absl::NoDestructor<Csr> empty(
      Csr{.offsets = Buffer::Borrow<uint64_t>(kOffsets), .sorted = true});
  return *empty;
}

// Calls `visit(row, neighbor, edge id)` for each edge.
absl::Status ForEachEdge(const Adjacency& edges, uint64_t num_rows,
                         const auto& visit) {
  LiveRows live;
  std::array<NodeId, kLiveBlock> nodes;
  std::array<Row, kLiveBlock> rows;
  std::array<uint64_t, kLiveBlock> positions;
  std::array<NodeId, kLiveBlock> neighbors;
  for (uint64_t first = 0; first < num_rows; first += kLiveBlock) {
    const auto block =
        std::span(nodes).first(std::min(kLiveBlock, num_rows - first));
    std::ranges::iota(block, first);
    AG_RETURN_IF_ERROR(edges.Locate(block, rows.data(), live));
    for (size_t i = 0; i < block.size(); ++i) {
      for (uint64_t done = 0; done < rows[i].degree; done += kLiveBlock) {
        const auto part = std::span(positions).first(
            std::min(kLiveBlock, rows[i].degree - done));
        std::ranges::iota(part, rows[i].first + done);
        AG_RETURN_IF_ERROR(edges.Resolve(part, neighbors.data(), live));
        for (size_t j = 0; j < part.size(); ++j) {
          visit(nodes[i], neighbors[j], part[j]);
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Snapshot::Snapshot(StaticGraph base, uint64_t epoch)
    : base_(std::make_shared<const StaticGraph>(std::move(base))),
      schema_(base_->schema()),
      epoch_(epoch),
      deltas_(schema_.edge_types.size()) {}

bool Snapshot::Changed(uint32_t edge_type) const {
  return !DeltaOf(edge_type, Direction::kIn).empty() ||
         !DeltaOf(edge_type, Direction::kOut).empty();
}

bool Snapshot::HasIndex(uint32_t edge_type, Direction direction) const {
  return arena_ != nullptr
             ? Includes(indexes_, direction)
             : base_->topology(edge_type).Built(direction) != nullptr;
}

absl::StatusOr<const Csr*> Snapshot::BaseIndex(uint32_t edge_type,
                                               Direction direction) const {
  if (edge_type >= base_->schema().edge_types.size()) return &EmptyCsr();
  return base_->topology(edge_type).Index(direction);
}

absl::StatusOr<Adjacency> Snapshot::Edges(uint32_t edge_type,
                                          Direction direction) const {
  if (!Includes(indexes_, direction) && Changed(edge_type)) {
    return absl::FailedPreconditionError(
        absl::StrCat("this live graph keeps no index of ",
                     direction == Direction::kIn ? "in" : "out",
                     "-edges: open it with index=\"both\""));
  }
  AG_ASSIGN_OR_RETURN(const Csr* base, BaseIndex(edge_type, direction));
  return Adjacency(*base, DeltaOf(edge_type, direction),
                   EntryKindOf(schema_.edge_types[edge_type]), arena_.get());
}

absl::StatusOr<OrderedEdges> Snapshot::Edges(const EdgeOrder& order) const {
  using Covers = OrderedEdges::Covers;
  AG_ASSIGN_OR_RETURN(const Adjacency edges,
                      Edges(order.type, order.direction));
  const Array* times = order.time ? IntactBaseColumn(*order.time) : nullptr;
  const Array* weights =
      order.weight ? IntactBaseColumn(*order.weight) : nullptr;
  TimeKeys keys;
  bool in_order = true;
  if (order.time) {
    keys.of_neighbors = order.time->type.kind == Kind::kNode;
    if (times != nullptr) keys.values = times->As<int64_t>();
    in_order =
        !keys.of_neighbors &&
        schema_[order.time->type].Find(kTimeAttribute) == order.time->attribute;
  }
  if (in_order && !order.weight)
    return OrderedEdges{edges, Covers::kAllRows, keys};
  if ((order.time && times == nullptr) ||
      (order.weight && weights == nullptr)) {
    return OrderedEdges{edges, Covers::kNoRows};
  }
  const absl::StatusOr<const DerivedIndex*> index = derived_->Get(order, [&] {
    return DerivedIndex::Build(edges.base(), in_order ? TimeKeys() : keys,
                               weights);
  });
  // A bad weight may be that of a deleted edge. If not, a scan will meet it.
  if (absl::IsInvalidArgument(index.status()) && edges.changed()) {
    return OrderedEdges{edges, Covers::kNoRows};
  }
  if (!index.ok())
    return At(schema_.Label({Kind::kEdge, order.type}), index.status());
  return OrderedEdges{
      Adjacency((*index)->csr, {}, EntryKind::kBare, nullptr),
      edges.changed() ? Covers::kUnchangedRows : Covers::kAllRows, keys,
      (*index)->weight_sums.As<uint64_t>().data()};
}

const Array* Snapshot::IntactBaseColumn(ColumnId column) const {
  if (arena_ == nullptr) return &base_->column(column.type, column.attribute);
  const Array& base = tables_.at(column.type)[column.attribute]->base();
  return base.rows() == 0 || overwritten_.contains(column) ? nullptr : &base;
}

absl::StatusOr<StaticGraph> Snapshot::Flatten() const {
  if (!changed_) return *base_;
  AG_RETURN_IF_ERROR(base_->RunDeferredChecks());
  StaticGraph graph;
  for (const TypeId type : schema_.types()) {
    const TypeInfo& info = schema_[type];
    std::vector<Array> columns(info.attributes.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_ASSIGN_OR_RETURN(columns[i], FlatColumn(type, i));
    }
    if (type.kind == Kind::kNode) {
      AG_RETURN_IF_ERROR(graph.AddNodeType(info.name, info.count));
    } else {
      const EdgeTypeInfo& edges = schema_.edge_types[type.index];
      AG_ASSIGN_OR_RETURN(
          Topology::Parts parts,
          FlatEdges(type.index,
                    edges.timed() ? columns[*info.Require(kTimeAttribute)].data
                                  : Buffer()));
      AG_RETURN_IF_ERROR(graph.AddEdgeType(edges.src, edges.name, edges.dst,
                                           std::move(parts)));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_RETURN_IF_ERROR(graph.RestoreAttribute(type, info.attributes[i].name,
                                                std::move(columns[i])));
    }
  }
  return graph;
}

absl::StatusOr<Array> Snapshot::FlatColumn(TypeId type,
                                           size_t attribute) const {
  const FeatureTable& table = *tables_.at(type)[attribute];
  const uint64_t rows = schema_.IdBound(type);
  if (rows > 0 && table.IsBase(rows)) return table.base();
  const AttributeInfo& info = schema_[type].attributes[attribute];
  Array column = {info.dtype, WithRows(rows, info.row_shape), {}};
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      ByteSize(column.dtype, column.shape));
  AG_ASSIGN_OR_RETURN(column.data, Allocate(size));
  std::array<uint64_t, kLiveBlock> ids;
  for (uint64_t first = 0; first < rows && size > 0; first += ids.size()) {
    const auto block = std::span(ids).first(std::min(ids.size(), rows - first));
    std::ranges::iota(block, first);
    table.Gather<uint64_t>(
        block, epoch_,
        column.data.bytes().subspan(first * info.row_bytes(),
                                    block.size() * info.row_bytes()));
  }
  return column;
}

absl::StatusOr<Topology::Parts> Snapshot::FlatEdges(uint32_t edge_type,
                                                    const Buffer& times) const {
  const EdgeTypeInfo& info = schema_.edge_types[edge_type];
  Topology::Parts parts = {.times = times};
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    if (!Includes(indexes_, direction)) continue;
    const CsrLayout layout = {
        schema_.node_types[info.row_type(direction)].count,
        schema_.node_types[info.neighbor_type(direction)].count,
        info.count,
        info.ids,
        {times.As<int64_t>()}};
    AG_ASSIGN_OR_RETURN(const Csr* base, BaseIndex(edge_type, direction));
    std::optional<Csr>& index =
        direction == Direction::kIn ? parts.in : parts.out;
    if (!Changed(edge_type) && base != &EmptyCsr() &&
        base->num_rows() == layout.num_rows &&
        base->num_columns == layout.num_columns && base->id_space == info.ids &&
        base->sorted != info.timed()) {
      if (base_->topology(edge_type).symmetric()) {
        return Topology::Parts{.out = *base, .symmetric = true, .times = times};
      }
      index = *base;
      continue;
    }
    AG_ASSIGN_OR_RETURN(const Adjacency edges, Edges(edge_type, direction));
    // Counted first, because the builder trusts the count and cannot fail
    // midway.
    uint64_t count = 0;
    AG_RETURN_IF_ERROR(ForEachEdge(edges, layout.num_rows,
                                   [&](NodeId, NodeId, uint64_t) { ++count; }));
    if (count != info.count) {
      return Corrupt("the two indexes of edge type ", Quote(info.name),
                     " disagree");
    }
    absl::Status status;
    AG_ASSIGN_OR_RETURN(
        index, BuildCsr(layout, [&](auto visit) {
          status.Update(ForEachEdge(edges, layout.num_rows, visit));
        }));
    AG_RETURN_IF_ERROR(status);
  }
  return parts;
}

}  // namespace aethergraph
