#include "engine/store/flatten.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/graph/csr_builder.h"
#include "engine/graph/edge_scan.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"
#include "engine/memory/ragged.h"
#include "engine/memory/scratch.h"
#include "engine/os/page_trail.h"

namespace aethergraph {
namespace {

// Which attribute rows of a type survive flattening, and how they are
// renumbered. Both arrays are empty if every row is kept.
struct KeptRows {
  bool all() const { return new_rows.size() == 0; }
  uint64_t Old(uint64_t row) const { return all() ? row : old_rows[row]; }
  uint64_t New(uint64_t row) const { return all() ? row : new_rows[row]; }

  uint64_t count;
  Scratch<uint64_t> old_rows = {};  // The old number of each kept row.
  // The new number of each old row that is kept.
  Scratch<uint64_t> new_rows = Scratch<uint64_t>(Access::kRandom);
};

absl::StatusOr<Array> GatherRaggedColumn(const Snapshot& snapshot, ColumnId id,
                                         DType dtype, uint64_t count,
                                         const KeptRows& kept) {
  std::vector<uint64_t> ids;
  return PackRows(dtype, count, [&](uint64_t first, std::span<RowSpan> rows) {
    ids.resize(rows.size());
    for (uint64_t& old : ids) old = kept.Old(first++);
    return snapshot.FindRagged<uint64_t>(id, ids, rows);
  });
}

absl::StatusOr<Array> GatherColumn(const Snapshot& snapshot, ColumnId id,
                                   const KeptRows& kept) {
  const AttributeInfo& info =
      snapshot.schema()[id.type].attributes[id.attribute];
  const uint64_t total = snapshot.schema().ShardOf(id).RowsFor(kept.count);
  if (IsRagged(info.dtype)) {
    return GatherRaggedColumn(snapshot, id, info.dtype, total, kept);
  }
  Array column = {info.dtype, WithRows(total, info.row_shape), {}};
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      ByteSize(column.dtype, column.shape));
  AG_ASSIGN_OR_RETURN(column.data, Allocate(size));
  // Neither a base that stays on disk nor a result in a temporary file is
  // brought into memory.
  const Array* const base = snapshot.BaseColumn(id);
  const Buffer on_disk =
      base != nullptr && base->reader != nullptr ? base->data : Buffer();
  PageTrail read(on_disk);
  PageTrail written(column.data);
  const size_t row_bytes = info.row_bytes();
  std::array<uint64_t, kLiveBlock> rows;
  for (uint64_t first = 0; first < total && size > 0; first += rows.size()) {
    const size_t count = std::min<uint64_t>(rows.size(), total - first);
    for (size_t i = 0; i < count; ++i) rows[i] = kept.Old(first + i);
    const std::span<const uint64_t> block(rows.data(), count);
    const auto out =
        column.data.bytes().subspan(first * row_bytes, count * row_bytes);
    if (base == nullptr || !base->strided()) {
      snapshot.Gather(id.type, id.attribute, block, out);
    } else {
      AG_RETURN_IF_ERROR(snapshot.Fetch(id.type, id.attribute, block, out));
    }
    read.MoveTo(std::min<uint64_t>(block.back() * row_bytes, on_disk.size()));
    written.MoveTo(first * row_bytes);
  }
  return column;
}

}  // namespace

// Adds one node type or edge type of a snapshot, with its changes merged in, to
// a StaticGraph.
class TypeFlattener {
 public:
  TypeFlattener(const Snapshot& snapshot, TypeId type, DropRows drop)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        type_(type),
        drop_(drop),
        kept_{schema_.IdBound(type)} {}

  absl::Status AddTo(StaticGraph& graph) {
    const TypeInfo& info = schema_[type_];
    if (type_.kind == Kind::kEdge) AG_RETURN_IF_ERROR(ChooseKeptRows());
    std::vector<Array> columns(info.attributes.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_ASSIGN_OR_RETURN(columns[i], FlattenColumn(i));
    }
    if (type_.kind == Kind::kNode) {
      AG_RETURN_IF_ERROR(graph.AddNodeType(info.name, info.count));
      AG_RETURN_IF_ERROR(
          snapshot_.nodes(type_.index).FlattenInto(graph, type_.index));
    } else {
      AG_ASSIGN_OR_RETURN(Topology::Parts parts, Parts(columns));
      AG_RETURN_IF_ERROR(graph.AddEdgeType(edges().src, info.name, edges().dst,
                                           std::move(parts)));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_RETURN_IF_ERROR(graph.RestoreAttribute(type_, info.attributes[i].name,
                                                std::move(columns[i])));
    }
    return absl::OkStatus();
  }

 private:
  const EdgeTypeInfo& edges() const { return schema_.edge_types[type_.index]; }

  // Calls `visit(row, neighbor, edge id)` for each current edge of the type.
  absl::Status VisitEdges(Direction direction, const auto& visit) const {
    AG_ASSIGN_OR_RETURN(const Adjacency index,
                        snapshot_.Edges(type_.index, direction));
    return ForEachEdge(
        index, AllNodes(schema_.node_types[edges().row_type(direction)].count),
        visit);
  }

  // Sets `kept_` to drop the attribute rows of deleted edges, if there are
  // enough of them to be worth it.
  absl::Status ChooseKeptRows() {
    const uint64_t count = edges().count;
    const uint64_t spare = drop_ == DropRows::kAlways ? 0 : count / 8;
    if (edges().attributes.empty() || kept_.count <= count + spare) {
      return absl::OkStatus();
    }
    AG_RETURN_IF_ERROR(kept_.new_rows.Resize(kept_.count));
    // Mark the rows that are in use. Both directions must be visited, because
    // in a symmetric base each has its own id for an edge.
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (!snapshot_.HasIndex(type_.index, direction)) continue;
      AG_RETURN_IF_ERROR(VisitEdges(
          direction,
          [&](NodeId, NodeId, uint64_t id) { kept_.new_rows[id] = 1; }));
    }
    for (uint64_t row = 0; row < kept_.count; ++row) {
      if (std::exchange(kept_.new_rows[row], kept_.old_rows.size()) != 0) {
        AG_RETURN_IF_ERROR(kept_.old_rows.Append(row));
      }
    }
    kept_.count = kept_.old_rows.size();
    return absl::OkStatus();
  }

  // Returns the kept rows of an attribute, with their current values.
  absl::StatusOr<Array> FlattenColumn(size_t attribute) const {
    const Array* const base = snapshot_.BaseColumn({type_, attribute});
    const bool erased = snapshot_.arena_ != nullptr &&
                        snapshot_.columns_.at(type_)[attribute].erased;
    const uint64_t rows =
        schema_.ShardOf({type_, attribute}).RowsFor(kept_.count);
    if (kept_.all() && base != nullptr && base->rows() == rows &&
        snapshot_.Overwritten({type_, attribute}).empty() && !erased) {
      return *base;
    }
    return GatherColumn(snapshot_, {type_, attribute}, kept_);
  }

  absl::StatusOr<PublicEdgeIds> PublicIds() const {
    const PublicEdgeIds& old = snapshot_.public_ids(type_.index);
    if (kept_.all()) return old;
    AG_ASSIGN_OR_RETURN(const Buffer moved, AllocateFor<uint64_t>(kept_.count));
    std::ranges::transform(kept_.old_rows.span(), moved.As<uint64_t>().begin(),
                           [&](uint64_t row) { return old.Of(row); });
    return PublicEdgeIds{moved, schema_.PublicIdBound(type_) - kept_.count};
  }

  // Builds or reuses the indexes. `columns` are the flattened attributes.
  absl::StatusOr<Topology::Parts> Parts(std::span<const Array> columns) const {
    Topology::Parts parts;
    if (edges().timed()) {
      parts.times = columns[*edges().Require(kTimeAttribute)].data;
    }
    AG_ASSIGN_OR_RETURN(parts.public_ids, PublicIds());
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (!snapshot_.HasIndex(type_.index, direction)) continue;
      const CsrLayout layout = {
          schema_.node_types[edges().row_type(direction)].count,
          schema_.node_types[edges().neighbor_type(direction)].count,
          edges().count,
          {kept_.count, edges().ids.partial},
          {parts.times.As<int64_t>()}};
      std::optional<Csr>& index = parts.index(direction);
      if (const Csr* base = ReusableBaseIndex(direction, layout);
          base == nullptr) {
        AG_ASSIGN_OR_RETURN(index, BuildIndex(direction, layout));
      } else if (snapshot_.base().topology(type_.index).symmetric()) {
        parts.out = *base;
        parts.symmetric = true;
      } else {
        index = *base;
      }
    }
    return parts;
  }

  // Returns the base's index if BuildIndex would only reproduce it, and
  // otherwise null.
  const Csr* ReusableBaseIndex(Direction direction,
                               const CsrLayout& layout) const {
    if (snapshot_.EdgesChanged(type_.index) || !kept_.all() ||
        !snapshot_.base().schema().Check(type_).ok()) {
      return nullptr;
    }
    const Csr* base =
        snapshot_.base().topology(type_.index).IndexIfBuilt(direction);
    const bool fits = base->num_rows() == layout.num_rows &&
                      base->num_columns == layout.num_columns &&
                      base->id_space == layout.id_space &&
                      base->sorted != edges().timed();
    return fits ? base : nullptr;
  }

  absl::StatusOr<Csr> BuildIndex(Direction direction,
                                 const CsrLayout& layout) const {
    // Count the edges first, because BuildCsr trusts the layout's count and
    // cannot fail midway.
    uint64_t count = 0;
    AG_RETURN_IF_ERROR(
        VisitEdges(direction, [&](NodeId, NodeId, uint64_t) { ++count; }));
    if (count != layout.num_edges) {
      return Corrupt("the two indexes of edge type ", Quote(edges().name),
                     " disagree");
    }
    absl::Status status;
    absl::StatusOr<Csr> index = BuildCsr(layout, [&](auto visit) {
      status.Update(
          VisitEdges(direction, [&](NodeId row, NodeId neighbor, uint64_t id) {
            visit(row, neighbor, kept_.New(id));
          }));
    });
    AG_RETURN_IF_ERROR(status);
    return index;
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  const TypeId type_;
  const DropRows drop_;
  KeptRows kept_;
};

uint64_t MemoryToFlatten(const Snapshot& snapshot) {
  constexpr uint64_t kWhenOnDisk = uint64_t{256} << 20;
  return snapshot.base().on_disk() ? kWhenOnDisk : MemoryLeft() / 2;
}

absl::StatusOr<StaticGraph> Flatten(const Snapshot& snapshot, DropRows drop) {
  if (!snapshot.changed() && drop == DropRows::kIfMany) return snapshot.base();
  AG_RETURN_IF_ERROR(snapshot.base().RunDeferredChecks());
  StaticGraph graph;
  graph.set_shard(snapshot.schema().shard);
  for (const TypeId type : snapshot.schema().types()) {
    AG_RETURN_IF_ERROR(TypeFlattener(snapshot, type, drop).AddTo(graph));
  }
  AG_RETURN_IF_ERROR(graph.CopyMirrors(snapshot.schema()));
  return graph;
}

absl::StatusOr<Array> CurrentRows(const Snapshot& snapshot, ColumnId column) {
  return GatherColumn(snapshot, column,
                      {snapshot.schema().IdBound(column.type)});
}

}  // namespace aethergraph
