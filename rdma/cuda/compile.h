#ifndef AETHERGRAPH_RDMA_CUDA_COMPILE_H_
#define AETHERGRAPH_RDMA_CUDA_COMPILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace aethergraph {

// compact.cu as machine code for a compute capability such as 90. NVRTC is
// loaded at run time, and needs no GPU.
absl::StatusOr<std::string> CompileKernel(int capability);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_CUDA_COMPILE_H_
