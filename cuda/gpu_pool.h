#ifndef AETHERGRAPH_CUDA_GPU_POOL_H_
#define AETHERGRAPH_CUDA_GPU_POOL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "cuda/driver.h"
#include "cuda/gpu.h"
#include "engine/base/mutex.h"
#include "engine/os/process.h"

namespace aethergraph {

class GpuBlock;

// A pool of memory on one GPU, from CUDA's stream-ordered allocator. This is a
// handle: copies share the pool, which lasts until the process ends.
// Thread-safe.
class GpuPool {
 public:
  // The pool holds on to as many as `kept_bytes` for reuse, and gives free
  // memory beyond that back to the driver. Call it within a Gpu::Scope.
  static absl::StatusOr<GpuPool> Create(const Gpu& gpu, uint64_t kept_bytes);

  // Returns uninitialised memory that any stream may use at once, for which it
  // waits until `stream` is idle. Call it within a Gpu::Scope.
  absl::StatusOr<std::shared_ptr<GpuBlock>> Allocate(
      size_t size, Cuda::Stream* stream) const;

 private:
  explicit GpuPool(const Gpu& gpu) : gpu_(&gpu) {}

  const Gpu* gpu_;
  Cuda::Pool* pool_ = nullptr;
  Cuda::Stream* free_stream_ = nullptr;  // Every block is freed on this stream.
};

// One allocation from a GpuPool. Destroying it never waits: the pool reuses the
// memory once each stream that was passed to UseOn has finished the work that
// it had at the time of destruction. Thread-safe, and needs no Gpu::Scope.
class GpuBlock {
 public:
  GpuBlock(const Gpu& gpu, void* address, Cuda::Stream* free_stream)
      : gpu_(gpu), address_(address), free_stream_(free_stream) {}
  GpuBlock(const GpuBlock&) = delete;
  ~GpuBlock();

  // The block's address on the GPU.
  std::byte* data() const { return static_cast<std::byte*>(address_); }

  // Records that `stream`, a CUstream that outlives the block, uses the memory.
  // It is the counterpart of torch's Tensor.record_stream.
  void UseOn(uintptr_t stream);

 private:
  const HomeProcess home_;
  const Gpu& gpu_;
  void* const address_;
  Cuda::Stream* const free_stream_;
  Mutex mutex_;
  std::set<uintptr_t> streams_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_GPU_POOL_H_
