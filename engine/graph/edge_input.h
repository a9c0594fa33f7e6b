// Builds a topology from a user's arrays, which are validated and copied. An
// edge's id is its position in those arrays.

#ifndef AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_
#define AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/graph/topology.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Builds the index of `direction` for the edges from src[i] to dst[i]. Both
// arrays hold int64 or uint32 node ids.
absl::StatusOr<Topology::Parts> IndexEdges(
    uint64_t num_src, uint64_t num_dst, const Array& src, const Array& dst,
    Direction direction = Direction::kOut);

// Builds the out-edge index from a CSR whose row v lists v's out-neighbors, in
// any order. `offsets` holds int64, and `neighbors` int64 or uint32. If
// `symmetric` is set, it fails unless every edge has its reverse.
absl::StatusOr<Topology::Parts> IndexCsr(const Array& offsets,
                                         const Array& neighbors,
                                         bool symmetric);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EDGE_INPUT_H_
