#ifndef AETHERGRAPH_RDMA_COMPACT_SOURCE_H_
#define AETHERGRAPH_RDMA_COMPACT_SOURCE_H_

#include "cuda/compile.h"

namespace aethergraph {

// The text of compact.cu and of the headers that it includes, as they were when
// this program was built.
KernelSource CompactKernelSource();

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_COMPACT_SOURCE_H_
