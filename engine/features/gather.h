// Copies chosen rows of a column into one dense block. This takes most of a
// batch's time and is bound by memory, so rows are prefetched well ahead, and a
// large result is written with stores that bypass the cache.

#ifndef AETHERGRAPH_ENGINE_FEATURES_GATHER_H_
#define AETHERGRAPH_ENGINE_FEATURES_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Copies row ids[i] of `column` to row i of `out`. The ids must be in range,
// and `out` must have exactly that many rows. `Id` is uint32_t or uint64_t.
template <class Id>
void GatherRows(const Array& column, std::span<const Id> ids,
                std::span<std::byte> out);

// Returns those rows as a new array. `column` may also be ragged.
absl::StatusOr<Array> GatherArray(const Array& column,
                                  std::span<const uint64_t> ids);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_GATHER_H_
