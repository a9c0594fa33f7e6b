#include "engine/store/snapshot.h"

#include "absl/base/no_destructor.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Stands in for the base CSR of an edge type that was added after the base.
const Csr& EmptyCsr() {
  static constexpr uint64_t kOffsets[] = {0};
  static const absl::NoDestructor<Csr> empty(
      Csr{.offsets = Buffer::Borrow<uint64_t>(kOffsets), .sorted = true});
  return *empty;
}

}  // namespace

Snapshot::Snapshot(StaticGraph base, uint64_t epoch, Cursors cursors)
    : base_(std::make_shared<const StaticGraph>(std::move(base))),
      schema_(base_->schema()),
      epoch_(epoch),
      cursors_(std::make_shared<const Cursors>(std::move(cursors))),
      deltas_(schema_.edge_types.size()) {}

std::shared_ptr<const FeatureTable> Snapshot::ResidentTable(
    ColumnId column) const {
  if (arena_ == nullptr) return nullptr;
  const auto& table = tables_.at(column.type)[column.attribute];
  return table->resident() ? table : nullptr;
}

bool Snapshot::EdgesChanged(uint32_t edge_type) const {
  return !DeltaOf(edge_type, Direction::kIn).empty() ||
         !DeltaOf(edge_type, Direction::kOut).empty();
}

bool Snapshot::HasIndex(uint32_t edge_type, Direction direction) const {
  return arena_ != nullptr
             ? Includes(indexes_, direction)
             : base_->topology(edge_type).IndexIfBuilt(direction) != nullptr;
}

absl::StatusOr<const Csr*> Snapshot::BaseIndex(uint32_t edge_type,
                                               Direction direction) const {
  if (edge_type >= base_->schema().edge_types.size()) return &EmptyCsr();
  return base_->topology(edge_type).Index(direction);
}

absl::StatusOr<Adjacency> Snapshot::Edges(uint32_t edge_type,
                                          Direction direction) const {
  if (!Includes(indexes_, direction) && EdgesChanged(edge_type)) {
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
  // Whether the stored rows are already in the requested order. They are sorted
  // by the edge attribute named `time`, if there is one.
  bool in_order = true;
  if (order.time) {
    keys.of_neighbors = order.time->type.kind == Kind::kNode;
    if (times != nullptr) keys.values = times->As<int64_t>();
    in_order =
        !keys.of_neighbors &&
        schema_[order.time->type].Find(kTimeAttribute) == order.time->attribute;
  }
  if (in_order && !order.weight) {
    return OrderedEdges{edges, Covers::kAllRows, keys};
  }
  if ((order.time && times == nullptr) ||
      (order.weight && weights == nullptr)) {
    return OrderedEdges{edges, Covers::kNoRows};
  }
  const absl::StatusOr<const DerivedIndex*> index = derived_->Get(order, [&] {
    return DerivedIndex::Build(edges.base(), in_order ? TimeKeys() : keys,
                               weights, public_ids(order.type));
  });
  // The invalid weight may belong to an edge that has since been deleted. Fall
  // back to scanning rows, which reports the weight if its edge still exists.
  if (absl::IsInvalidArgument(index.status()) && edges.changed()) {
    return OrderedEdges{edges, Covers::kNoRows};
  }
  if (!index.ok()) {
    return At(schema_.Label({Kind::kEdge, order.type}), index.status());
  }
  return OrderedEdges{
      Adjacency((*index)->csr, {}, EntryKind::kBare, nullptr),
      edges.changed() ? Covers::kUnchangedRows : Covers::kAllRows, keys,
      (*index)->weight_sums.As<uint64_t>().data()};
}

template <class Id>
absl::Status Snapshot::Fetch(TypeId type, size_t attribute,
                             std::span<const Id> ids,
                             std::span<std::byte> out) const {
  const FeatureTable* table =
      arena_ == nullptr ? nullptr : tables_.at(type)[attribute].get();
  const Array& base =
      table == nullptr ? base_->column(type, attribute) : table->base();
  if (base.reader == nullptr) {
    Gather(type, attribute, ids, out);
    return absl::OkStatus();
  }
  // Avoid a std::vector here: malloc would retain that much memory for every
  // thread that has ever fetched rows.
  AG_ASSIGN_OR_RETURN(const Buffer list,
                      AllocateFor<RowReader::Request>(ids.size()));
  const std::span requests = list.As<RowReader::Request>();
  size_t count = 0;
  for (size_t i = 0, row_bytes = base.row_bytes(); i < ids.size(); ++i) {
    std::byte* const row = &out[i * row_bytes];
    if (table == nullptr || !table->ReadUnlessBase(ids[i], epoch_, row)) {
      requests[count++] = {ids[i], row};
    }
  }
  return base.reader->Read(requests.first(count));
}

template absl::Status Snapshot::Fetch(TypeId, size_t, std::span<const uint32_t>,
                                      std::span<std::byte>) const;
template absl::Status Snapshot::Fetch(TypeId, size_t, std::span<const uint64_t>,
                                      std::span<std::byte>) const;

const Array* Snapshot::BaseColumn(ColumnId column) const {
  const Schema& base = base_->schema();
  const bool in_base = base.Check(column.type).ok() &&
                       column.attribute < base[column.type].attributes.size();
  return in_base ? &base_->column(column.type, column.attribute) : nullptr;
}

const Array* Snapshot::IntactBaseColumn(ColumnId column) const {
  const Array* const base = BaseColumn(column);
  if (arena_ == nullptr) return base;
  return base == nullptr || base->rows() == 0 || overwritten_.contains(column)
             ? nullptr
             : base;
}

const PublicEdgeIds& Snapshot::public_ids(uint32_t edge_type) const {
  static const absl::NoDestructor<PublicEdgeIds> identity;
  if (edge_type >= base_->schema().edge_types.size()) return *identity;
  return base_->topology(edge_type).public_ids();
}

}  // namespace aethergraph
