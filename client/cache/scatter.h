#ifndef AETHERGRAPH_CLIENT_CACHE_SCATTER_H_
#define AETHERGRAPH_CLIENT_CACHE_SCATTER_H_

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "engine/memory/array.h"
#include "engine/memory/memory.h"

namespace aethergraph {

// Copies row `pick(i)` of `rows` to row `positions[i]` of `out`, which must
// exist. A store first loads its line, so the lines of later rows are
// prefetched.
template <class Position>
void ScatterRows(const Array& rows, const auto& pick,
                 std::span<const Position> positions,
                 std::span<std::byte> out) {
  constexpr size_t kRowsAhead = 6;
  constexpr size_t kMostLines =
      8;  // The processor follows a longer row itself.
  const size_t row_bytes = rows.row_bytes();
  const size_t prefetched = std::min(row_bytes, kMostLines * kCacheLine);
  for (size_t i = 0; i < positions.size(); ++i) {
    const size_t later =
        positions[std::min(i + kRowsAhead, positions.size() - 1)];
    for (size_t at = 0; at < prefetched; at += kCacheLine) {
      Prefetch(out.data() + later * row_bytes + at);
    }
    std::memcpy(out.data() + positions[i] * row_bytes,
                rows.data.data() + pick(i) * row_bytes, row_bytes);
  }
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_SCATTER_H_
