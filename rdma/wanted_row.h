// NVRTC compiles this too, so it includes only <cstdint>.

#ifndef AETHERGRAPH_RDMA_WANTED_ROW_H_
#define AETHERGRAPH_RDMA_WANTED_ROW_H_

#include <cstdint>

namespace aethergraph {

// One row that a gather asks for.
struct alignas(8) WantedRow {
  uint32_t id;        // The node's id.
  uint32_t position;  // The row's index in the result.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_WANTED_ROW_H_
