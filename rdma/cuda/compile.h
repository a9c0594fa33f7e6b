#ifndef AETHERGRAPH_RDMA_CUDA_COMPILE_H_
#define AETHERGRAPH_RDMA_CUDA_COMPILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace aethergraph {

// compact.cu as machine code for a compute capability such as 90. NVRTC is
// loaded at run time, and needs no GPU.
//
// `cuda` is the driver's major version, such as 13. A driver loads no code from
// a later NVRTC, and a later NVRTC may have dropped the GPU, so this takes the
// newest that suits both.
absl::StatusOr<std::string> CompileKernel(int capability, int cuda);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_CUDA_COMPILE_H_
