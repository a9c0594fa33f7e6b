#include "engine/graph/public_edge_ids.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

namespace aethergraph {

absl::StatusOr<Array> PublicEdgeIds::KeptRowsOf(const Array& values) const {
  if (dropped == 0) return values;
  uint64_t count = 0;
  while (Of(count) < values.rows()) ++count;
  if (IsRagged(values.dtype)) {
    return TakeRows(values, count, [this](uint64_t row) { return Of(row); });
  }
  const size_t row_bytes = values.row_bytes();
  AG_ASSIGN_OR_RETURN(Buffer kept, Allocate(count * row_bytes));
  for (uint64_t row = 0; row < count; ++row) {
    std::copy_n(values.data.data() + Of(row) * row_bytes, row_bytes,
                kept.data() + row * row_bytes);
  }
  return Array{values.dtype, WithRows(count, values.row_shape()),
               std::move(kept)};
}

}  // namespace aethergraph
