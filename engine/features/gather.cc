#include "engine/features/gather.h"

#include <algorithm>
#include <cstring>

#include "engine/base/isa.h"
#include "engine/base/memory.h"
#include "engine/base/stream_copy.h"

namespace aethergraph {
namespace {

// About as many cache lines as a core can have in flight, and a margin.
constexpr size_t kLinesAhead = 96;

// Past this much of a row, the processor's own prefetcher has caught on.
constexpr size_t kPrefetchedBytes = 1024;

// Rows of one number, such as labels and masks, where a call of memcpy would
// cost more than the copy.
template <size_t kBytes, class Id>
void GatherScalars(const std::byte* rows, std::span<const Id> ids,
                   std::byte* out) {
  for (size_t i = 0; i < ids.size(); ++i) {
    Prefetch(rows + ids[std::min(i + kLinesAhead, ids.size() - 1)] * kBytes);
    std::memcpy(out + i * kBytes, rows + ids[i] * kBytes, kBytes);
  }
}

template <size_t kWidth, class Id>
[[gnu::always_inline]] inline void GatherVectors(const std::byte* rows,
                                                 size_t row_bytes,
                                                 std::span<const Id> ids,
                                                 std::span<std::byte> out) {
  const size_t prefetched = std::min(row_bytes, kPrefetchedBytes);
  const size_t ahead = kLinesAhead / (prefetched / kCacheLine + 1);
  StreamWriter<kWidth> writer(out);
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::byte* next =
        rows + ids[std::min(i + ahead, ids.size() - 1)] * row_bytes;
    for (size_t j = 0; j < prefetched; j += kCacheLine) Prefetch(next + j);
    Prefetch(next + prefetched - 1);  // Rows need not start on a line.
    writer.Append(rows + ids[i] * row_bytes, row_bytes);
  }
}

}  // namespace

template <class Id>
void GatherRows(const Array& column, std::span<const Id> ids,
                std::span<std::byte> out) {
  if (out.empty()) return;
  const std::byte* rows = column.data.data();
  const size_t row_bytes = column.row_bytes();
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
      return Vectorized([&](auto width) {
        GatherVectors<width()>(rows, row_bytes, ids, out);
      });
  }
}

template void GatherRows(const Array&, std::span<const uint32_t>,
                         std::span<std::byte>);
template void GatherRows(const Array&, std::span<const uint64_t>,
                         std::span<std::byte>);

}  // namespace aethergraph
