// NVRTC compiles this too, so it includes only <cstdint>.

#ifndef AETHERGRAPH_RDMA_WANTED_ROW_H_
#define AETHERGRAPH_RDMA_WANTED_ROW_H_

#include <cstdint>

namespace aethergraph {

struct alignas(8) WantedRow {
  uint32_t id;
  uint32_t position;  // In the result.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_WANTED_ROW_H_
