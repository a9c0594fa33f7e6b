#ifndef AETHERGRAPH_CLIENT_CACHE_SCATTER_H_
#define AETHERGRAPH_CLIENT_CACHE_SCATTER_H_

#include <cstddef>
#include <cstring>
#include <span>

#include "engine/memory/array.h"

namespace aethergraph {

// Copies row i of `rows` to row `positions[i]` of `out`, which must exist.
template <class Position>
void ScatterRows(const Array& rows, std::span<const Position> positions,
                 std::span<std::byte> out) {
  const size_t row_bytes = rows.row_bytes();
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(out.data() + positions[i] * row_bytes,
                rows.data.data() + i * row_bytes, row_bytes);
  }
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_SCATTER_H_
