// Makes a topology from the arrays that users have. Edge ids are the positions
// in those arrays, which are checked and not kept.

#ifndef AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_
#define AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/graph/topology.h"
#include "engine/memory/array.h"

namespace aethergraph {

// `src` and `dst` hold int64 or uint32 ids. Builds the index of `direction`.
absl::StatusOr<Topology::Parts> IndexEdges(
    uint64_t num_src, uint64_t num_dst, const Array& src, const Array& dst,
    Direction direction = Direction::kOut);

// Row v of the CSR lists v's out-neighbors, in any order. `offsets` holds int64
// and `neighbors` int64 or uint32. A claim of symmetry is checked.
absl::StatusOr<Topology::Parts> IndexCsr(const Array& offsets,
                                         const Array& neighbors,
                                         bool symmetric);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_
