#include "engine/features/gather.h"

#include <algorithm>
#include <cstring>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/memory/stream_copy.h"

namespace aethergraph {
namespace {

// Gathers rows of one number each, such as labels and masks. Their size is a
// constant, because a call of memcpy would cost more than the copy.
template <size_t kBytes, class Id>
void GatherScalars(const std::byte* rows, std::span<const Id> ids,
                   std::byte* out) {
  for (size_t i = 0; i < ids.size(); ++i) {
    Prefetch(rows + ids[std::min(i + kLinesAhead, ids.size() - 1)] * kBytes);
    std::memcpy(out + i * kBytes, rows + ids[i] * kBytes, kBytes);
  }
}

}  // namespace

template <class Id>
void GatherRows(const Array& column, std::span<const Id> ids,
                std::span<std::byte> out) {
  if (out.empty()) return;
  const std::byte* rows = column.data.data();
  const size_t row_bytes = column.row_bytes();
  const auto row = [=](size_t i) { return rows + ids[i] * row_bytes; };
  switch (row_bytes) {
    case 1:
      return GatherScalars<1>(rows, ids, out.data());
    case 2:
      return GatherScalars<2>(rows, ids, out.data());
    case 4:
      return GatherScalars<4>(rows, ids, out.data());
    case 8:
      return GatherScalars<8>(rows, ids, out.data());
    default:
      return StreamRows(row_bytes, out, row);
  }
}

template void GatherRows(const Array&, std::span<const uint32_t>,
                         std::span<std::byte>);
template void GatherRows(const Array&, std::span<const uint64_t>,
                         std::span<std::byte>);

absl::StatusOr<Array> GatherArray(const Array& column,
                                  std::span<const uint64_t> ids) {
  if (IsRagged(column.dtype)) {
    return TakeRows(column, ids.size(), [&](uint64_t row) { return ids[row]; });
  }
  Array taken = {column.dtype, WithRows(ids.size(), column.row_shape()), {}};
  AG_ASSIGN_OR_RETURN(taken.data, Allocate(ids.size() * column.row_bytes()));
  GatherRows(column, ids, taken.data.bytes());
  return taken;
}

}  // namespace aethergraph
