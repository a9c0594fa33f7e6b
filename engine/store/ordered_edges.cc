#include "engine/store/ordered_edges.h"

#include <atomic>
#include <tuple>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Adds to `stale` the rows of the base that have the node or edge `id`.
absl::Status AddRowsWith(const Topology& topology, Direction direction,
                         Kind kind, uint64_t id, StaleRows& stale,
                         std::optional<Cancelled> cancelled) {
  if (kind == Kind::kEdge) {
    AG_ASSIGN_OR_RETURN(const std::optional<uint64_t> position,
                        topology.PositionOf(direction, id, cancelled));
    if (position) stale.Add(topology.IndexIfBuilt(direction)->RowAt(*position));
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(const Csr* opposite,
                      topology.Index(Opposite(direction), cancelled));
  if (id >= opposite->num_rows()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const Row row, opposite->RowOf(id));
  for (uint64_t i = row.first; i < row.first + row.degree; ++i) {
    const NodeId neighbor = opposite->neighbors.As<NodeId>()[i];
    if (neighbor >= opposite->num_columns) return opposite->BadEntry(i);
    stale.Add(neighbor);
  }
  return absl::OkStatus();
}

// Adds to `stale` the rows that the overwritten values of `column` are in,
// except for the first `seen` values. Returns whether there are any values.
absl::StatusOr<bool> AddOverwritten(const Snapshot& snapshot,
                                    const EdgeOrder& order, ColumnId column,
                                    std::atomic<uint64_t>& seen,
                                    StaleRows& stale,
                                    std::optional<Cancelled> cancelled) {
  const OverwrittenRows overwritten = snapshot.Overwritten(column);
  uint64_t done = seen;
  for (uint64_t i = done; i < overwritten.size(); ++i) {
    AG_RETURN_IF_ERROR(AddRowsWith(snapshot.base().topology(order.type),
                                   order.direction, column.type.kind,
                                   overwritten[i], stale, cancelled));
  }
  while (done < overwritten.size() &&
         !seen.compare_exchange_weak(done, overwritten.size())) {
  }
  return !overwritten.empty();
}

// Returns the column from which an index can be derived, or null.
const Array* UsableColumn(const Snapshot& snapshot,
                          const std::optional<ColumnId>& column) {
  return column && snapshot.Overwritten(*column).complete()
             ? snapshot.BaseColumn(*column)
             : nullptr;
}

}  // namespace

absl::StatusOr<OrderedEdges> OrderedEdges::Of(
    const Snapshot& snapshot, const EdgeOrder& order,
    std::optional<Cancelled> cancelled) {
  AG_ASSIGN_OR_RETURN(const Adjacency stored,
                      snapshot.Edges(order.type, order.direction, cancelled));
  const Array* const times = UsableColumn(snapshot, order.time);
  const Array* const weights = UsableColumn(snapshot, order.weight);
  OrderedEdges result = {stored};
  if (order.time) {
    result.times.of_neighbors = order.time->type.kind == Kind::kNode;
    if (times != nullptr) result.times.values = times->As<int64_t>();
    // Stored rows are sorted by the edge attribute named `time`, if there is
    // one.
    result.stored_order = !result.times.of_neighbors &&
                          snapshot.schema()[order.time->type].Find(
                              kTimeAttribute) == order.time->attribute;
  }
  if (result.stored_order && !order.weight) return result;

  Lazy<DerivedIndex>& lazy = snapshot.derived().Use(order);
  // It keeps the times, by which a hub's stored row is searched; see HubRows.
  const OrderedEdges nothing = {Adjacency(EmptyCsr()), Covers::kNothing,
                                result.stored_order, result.times};
  if ((order.time && times == nullptr) ||
      (order.weight && weights == nullptr) || stored.base().num_edges() == 0) {
    return nothing;
  }
  if (lazy.IfBuilt() == nullptr) {
    DerivedIndex::Source source = {
        .csr = stored.base(),
        .of_neighbors = result.times.of_neighbors,
        .public_ids = snapshot.public_ids(order.type)};
    if (!result.stored_order) source.times = times->data;
    if (weights != nullptr) source.weights = *weights;
    const absl::Status status =
        lazy.Get(
                [source](Job& job) { return DerivedIndex::Build(source, job); },
                IfLarge(source.csr, cancelled))
            .status();
    // An invalid weight may since have been overwritten or deleted. If not, it
    // is reported when its row is read.
    if (absl::IsInvalidArgument(status) &&
        (stored.changed() ||
         (order.weight && !snapshot.Overwritten(*order.weight).empty()))) {
      return nothing;
    }
    AG_RETURN_IF_ERROR(
        At(snapshot.schema().Label({Kind::kEdge, order.type}), status));
  }
  result.derived = lazy.IfBuilt();
  result.edges = Adjacency(result.derived->csr);
  if (stored.changed()) result.covers = Covers::kBase;
  StaleRows& stale = *result.derived->stale;
  for (const auto& [column, seen] :
       {std::tie(order.time, stale.times_seen),
        std::tie(order.weight, stale.weights_seen)}) {
    if (!column) continue;
    const absl::StatusOr<bool> any =
        AddOverwritten(snapshot, order, *column, seen, stale, cancelled);
    // Finding the stale rows takes another index. Without room for that, every
    // row is read whole.
    if (absl::IsResourceExhausted(any.status())) return nothing;
    AG_RETURN_IF_ERROR(any.status());
    if (*any) result.covers = Covers::kBase;
  }
  return result;
}

void OrderedEdges::BuildAhead(const Snapshot& previous, const Snapshot& next) {
  // An order names columns by position. It may have been used with an earlier
  // or a later schema, in which other attributes had those positions.
  const Schema& schema = next.schema();
  const auto has_numbers = [&](const std::optional<ColumnId>& column,
                               std::optional<DType> dtype) {
    if (!column) return true;
    if (!schema.Check(column->type).ok()) return false;
    const auto& attributes = schema[column->type].attributes;
    if (column->attribute >= attributes.size()) return false;
    const AttributeInfo& attribute = attributes[column->attribute];
    return attribute.row_shape.empty() && (!dtype || dtype == attribute.dtype);
  };
  for (const EdgeOrder& order : previous.derived().Used()) {
    if (order.type < schema.edge_types.size() &&
        has_numbers(order.time, DType::kInt64) &&
        has_numbers(order.weight, std::nullopt)) {
      // An error is left for a reader to meet.
      Of(next, order, std::nullopt).IgnoreError();
    }
  }
  next.derived().ForgetUses();
}

}  // namespace aethergraph
