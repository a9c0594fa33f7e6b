// Copies chosen rows of a column into one dense block. This is most of the time
// that a batch takes, and is bound by memory: rows are prefetched well ahead,
// and a large result is written around the cache.

#ifndef AETHERGRAPH_ENGINE_FEATURES_GATHER_H_
#define AETHERGRAPH_ENGINE_FEATURES_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/memory/array.h"

namespace aethergraph {

// `ids` are in range, and `out` has room for exactly that many rows. `Id` is
// uint32_t or uint64_t.
template <class Id>
void GatherRows(const Array& column, std::span<const Id> ids,
                std::span<std::byte> out);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_GATHER_H_
