#include "engine/sampling/edge_values.h"

#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/memory/numbers.h"

namespace aethergraph {

absl::StatusOr<Array> EdgeValues::Gather(const Snapshot& snapshot,
                                         ColumnId column,
                                         std::span<const RowEdge> edges) {
  const size_t count = edges.size();
  AG_RETURN_IF_ERROR(rows_.Resize(count));
  AG_RETURN_IF_ERROR(values_.Resize(count));
  for (size_t i = 0; i < count; ++i) {
    rows_[i] =
        column.type.kind == Kind::kNode ? edges[i].neighbor : edges[i].id;
  }
  const DType dtype =
      snapshot.schema()[column.type].attributes[column.attribute].dtype;
  Array values = {
      dtype, {count}, values_.buffer().Slice(0, count * SizeOf(dtype))};
  snapshot.Gather<uint64_t>(column.type, column.attribute, rows_.span(),
                            values.data.bytes());
  return values;
}

absl::Status EdgeValues::SetTimes(const Snapshot& snapshot, ColumnId column,
                                  std::span<RowEdge> edges) {
  AG_ASSIGN_OR_RETURN(const Array times, Gather(snapshot, column, edges));
  for (size_t i = 0; i < edges.size(); ++i) {
    edges[i].time = times.As<int64_t>()[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const double>> EdgeValues::Weights(
    const Snapshot& snapshot, ColumnId column, std::span<const RowEdge> edges) {
  AG_ASSIGN_OR_RETURN(const Array values, Gather(snapshot, column, edges));
  AG_RETURN_IF_ERROR(weights_.Resize(edges.size()));
  ReadNumbers(values, {}, weights_.span());
  AG_RETURN_IF_ERROR(CheckWeights(weights_.span(), "edge", [&](size_t i) {
    return snapshot.public_ids(column.type.index).Of(edges[i].id);
  }));
  return weights_.span();
}

}  // namespace aethergraph
