#ifndef AETHERGRAPH_RDMA_GPU_COMPACTOR_H_
#define AETHERGRAPH_RDMA_GPU_COMPACTOR_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cuda/driver.h"
#include "cuda/gpu.h"
#include "cuda/gpu_pool.h"
#include "rdma/stage.h"

namespace aethergraph {

// What all the stages on one GPU share: the loaded kernel of compact.cu, and
// the pool that gathered rows come from. It is never destroyed. Thread-safe.
class GpuCompactor {
 public:
  // The arguments of the kernel. The GPU must be able to reach every address.
  struct Arguments {
    const void* slots;
    const void* wanted;  // A WantedRow for each slot.
    uint32_t count;      // The number of slots, at least one.
    uint32_t row_bytes;
    void* out;         // The rows of the result.
    void* torn_count;  // The length of `torn`, as a uint32_t.
    void* torn;        // The kernel appends the WantedRow of each torn slot.
    // A uint32_t that the kernel sets to 1 if a slot is lost, or null.
    void* any_lost = nullptr;
  };

  // Returns the compactor of a GPU, and compiles its kernel on first use.
  static absl::StatusOr<const GpuCompactor*> Get(int ordinal);

  const Gpu& gpu() const { return gpu_; }

  // Queues the kernel on `stream`.
  absl::Status Launch(Arguments work, Cuda::Stream* stream) const;

  // Allocates an uninitialised result, and waits until `stream` is idle.
  absl::StatusOr<GatheredRows> NewRows(DType dtype, const Shape& shape,
                                       Cuda::Stream* stream) const;

 private:
  GpuCompactor(const Gpu& gpu, Cuda::Function* kernel, GpuPool* pool)
      : gpu_(gpu), kernel_(kernel), pool_(pool) {}

  static absl::StatusOr<GpuCompactor> Create(const Gpu& gpu);

  const Gpu& gpu_;
  Cuda::Function* const kernel_;
  GpuPool* const pool_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_GPU_COMPACTOR_H_
