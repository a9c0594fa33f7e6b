#ifndef AETHERGRAPH_CUDA_COMPILE_H_
#define AETHERGRAPH_CUDA_COMPILE_H_

#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace aethergraph {

// A file of CUDA C++ that is held in memory.
struct SourceFile {
  const char* name;  // As #include and the compiler's messages spell it.
  const char* text;
};

// The source of a kernel, in C++17. NVRTC has no standard library, so the files
// may include only `headers` and <cstdint>, which here declares just uint8_t to
// uint64_t. A function that names no execution space is a device function, so
// the host's code can share a header with the kernel.
struct KernelSource {
  const char* function;  // The name of an extern "C" __global__ function.
  SourceFile file;
  std::span<const SourceFile> headers = {};
};

// Compiles `source` to machine code (a cubin) for a compute capability, such as
// 90 for sm_90. It loads NVRTC at run time, and needs no GPU.
//
// `driver_version` is the driver's major CUDA version, such as 13. A driver
// cannot load code from a later NVRTC, and a recent NVRTC may no longer support
// an old GPU. So this tries each NVRTC from that version down to 12, and uses
// the first that succeeds.
absl::StatusOr<std::string> CompileKernel(const KernelSource& source,
                                          int capability, int driver_version);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_COMPILE_H_
