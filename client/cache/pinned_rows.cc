#include "client/cache/pinned_rows.h"

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "client/cache/scatter.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

bool HasRows(const Array* array, const AttributeInfo& info, size_t rows) {
  return array != nullptr && array->dtype == info.dtype &&
         array->shape == WithRows(rows, info.row_shape);
}

// Returns the reply's kResult, which must list ids below `bound`.
absl::StatusOr<Array> IdsIn(const Batch& reply, TypeId type, uint64_t bound) {
  const Array* const ids = reply.Find(type, kResult);
  if (ids == nullptr || ids->dtype != DType::kInt64 ||
      !CheckIds(ids->As<const int64_t>(), bound, "node").ok()) {
    return Corrupt("the reply lacks the ids that were asked for");
  }
  return *ids;
}

absl::StatusOr<Array> RowsIn(const Batch& reply, TypeId type,
                             const AttributeInfo& info, size_t count) {
  const Array* const rows = reply.FindAttribute(type, info.name);
  if (HasRows(rows, info, count)) return *rows;
  return Corrupt("the reply lacks the rows of ", Quote(info.name));
}

}  // namespace

absl::Status CheckHasHistory(const Description& graph) {
  if (graph.history != 0) return absl::OkStatus();
  return absl::UnimplementedError(
      "the daemon is older than this client, and cannot keep a feature cache "
      "current: upgrade it");
}

template <class T>
absl::StatusOr<T> PinnedRows::NoteIfLost(absl::StatusOr<T> result) {
  const absl::Status& status = result.status();
  lost_ = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
          absl::IsFailedPrecondition(status) || absl::IsOutOfRange(status) ||
          absl::IsResourceExhausted(status);
  return result;
}

absl::Status PinnedRows::Pin(Source& source) {
  AG_ASSIGN_OR_RETURN(snapshot_, NoteIfLost(source.PinBriefly(cancelled_)));
  AG_ASSIGN_OR_RETURN(graph_, NoteIfLost(snapshot_->Describe(cancelled_)));
  return CheckHasHistory(graph_);
}

absl::StatusOr<Batch> PinnedRows::Read(const Query& query) {
  return NoteIfLost(snapshot_->Read(query, cancelled_));
}

absl::StatusOr<std::optional<Array>> PinnedRows::ChangedSince(ColumnId column,
                                                              uint64_t epoch) {
  const absl::StatusOr<Batch> reply =
      Read(ChangedNodesQuery{.node_type = column.type.index,
                             .since_epoch = epoch,
                             .attributes = std::vector{InfoOf(column).name},
                             .rows_only = true});
  // The changes are no longer known, or too many for a reply. An expired lease
  // and a busy daemon have the same codes, and then Fetch reports them.
  if (absl::IsFailedPrecondition(reply.status()) ||
      absl::IsResourceExhausted(reply.status())) {
    lost_ = false;
    return std::nullopt;
  }
  AG_RETURN_IF_ERROR(reply.status());
  return IdsIn(*reply, column.type, graph_.schema[column.type].count);
}

absl::StatusOr<std::vector<Field>> PinnedRows::Fetch(
    std::span<const RowRequest> requests) {
  std::vector<Field> fields;
  RowsQuery together;
  std::vector<size_t> in_together;
  for (const auto& [column, ids] : requests) {
    const AttributeInfo& info = InfoOf(column);
    fields.push_back({column.type,
                      info.name,
                      true,
                      {info.dtype, WithRows(0, info.row_shape), {}}});
    if (ids.empty()) continue;
    const FeaturesQuery query = {.type = column.type,
                                 .name = info.name,
                                 .ids = ids,
                                 .zeros_for_deleted_nodes = true};
    AG_ASSIGN_OR_RETURN(std::optional<Array> rows, FetchByRdma(column, query));
    if (rows) {
      fields.back().array = *std::move(rows);
    } else if (snapshot_->sharded()) {
      together.parts.push_back({column.type.index, {info.name}, ids});
      in_together.push_back(fields.size() - 1);
    } else {
      AG_ASSIGN_OR_RETURN(const Batch reply, Read(query));
      AG_ASSIGN_OR_RETURN(fields.back().array,
                          RowsIn(reply, column.type, info, ids.size()));
    }
  }
  if (in_together.empty()) return fields;
  AG_ASSIGN_OR_RETURN(const Batch reply, Read(together));
  for (const size_t i : in_together) {
    const auto& [column, ids] = requests[i];
    AG_ASSIGN_OR_RETURN(fields[i].array,
                        RowsIn(reply, column.type, InfoOf(column), ids.size()));
  }
  return fields;
}

absl::StatusOr<std::optional<Array>> PinnedRows::FetchByRdma(
    ColumnId column, FeaturesQuery query) {
  const AttributeInfo& info = InfoOf(column);
  if (!rdma_ || info.row_shape.empty()) return std::nullopt;
  if (!rdma_is_current_) {
    AG_ASSIGN_OR_RETURN(rdma_is_current_,
                        NoteIfLost(snapshot_->AwaitOwners(cancelled_)));
  }
  if (rdma_is_current_ == false) return std::nullopt;
  absl::StatusOr<std::optional<Array>> read =
      rdma_(graph_.schema[column.type].name, info.name, query.ids, cancelled_);
  // The attribute may have been dropped or replaced since the pinned epoch.
  if (absl::IsInvalidArgument(read.status())) return std::nullopt;
  AG_ASSIGN_OR_RETURN(std::optional<Array> rows, std::move(read));
  if (!rows || !HasRows(&*rows, info, query.ids.size())) return std::nullopt;
  // RDMA reads the newest rows, so the daemon corrects those that are too new.
  query.overwritten_only = true;
  AG_ASSIGN_OR_RETURN(const Batch reply, Read(query));
  AG_ASSIGN_OR_RETURN(const Array where,
                      IdsIn(reply, column.type, query.ids.size()));
  const std::span<const int64_t> positions = where.As<const int64_t>();
  AG_ASSIGN_OR_RETURN(const Array pinned,
                      RowsIn(reply, column.type, info, positions.size()));
  ScatterRows(pinned, std::identity(), positions, rows->data.bytes());
  return rows;
}

}  // namespace aethergraph
