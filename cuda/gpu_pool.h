#ifndef AETHERGRAPH_CUDA_GPU_POOL_H_
#define AETHERGRAPH_CUDA_GPU_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "cuda/driver.h"
#include "cuda/gpu.h"
#include "engine/base/mutex.h"
#include "engine/os/process.h"

namespace aethergraph {

class GpuBlock;

// A pool of memory on one GPU, from CUDA's stream-ordered allocator. It is
// never destroyed. Thread-safe.
//
// Besides the blocks that are in use, the pool holds two kinds of memory, and
// `spare_bytes` bounds each:
// 1. Free memory, kept for reuse. The driver takes back what is past the bound.
// 2. Released blocks, which their streams may still be working on. These pile
//    up if the host runs ahead of the GPU, so past the bound Allocate waits for
//    the oldest.
class GpuPool {
 public:
  // Call it within a Gpu::Scope.
  static absl::StatusOr<GpuPool*> Create(const Gpu& gpu, uint64_t spare_bytes);

  // Returns uninitialised memory that any stream may use at once, for which it
  // waits until `stream` is idle. Call it within a Gpu::Scope.
  absl::StatusOr<std::shared_ptr<GpuBlock>> Allocate(size_t size,
                                                     Cuda::Stream* stream);

 private:
  friend class GpuBlock;

  // A released block, and the event after which its memory is free.
  struct Release {
    size_t size;
    Cuda::Event* freed;
  };

  GpuPool(const Gpu& gpu, uint64_t spare_bytes)
      : gpu_(gpu), spare_bytes_(spare_bytes) {}

  // Frees a block after the work that `streams` have now. It does not wait.
  void Free(void* address, size_t size, const std::set<uintptr_t>& streams);
  // Waits for the oldest releases, until the rest have at most `most_bytes`.
  absl::Status AwaitReleases(uint64_t most_bytes);

  const Gpu& gpu_;
  const uint64_t spare_bytes_;
  Cuda::Pool* pool_ = nullptr;
  Cuda::Stream* free_stream_ = nullptr;  // Every block is freed on this stream.
  Mutex mutex_;
  // The releases that nobody has waited for yet, oldest first.
  std::deque<Release> releases_ ABSL_GUARDED_BY(mutex_);
  uint64_t released_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Their total size.
};

// One allocation from a GpuPool. Destroying it never waits: the pool reuses the
// memory once each stream that was passed to UseOn has finished the work that
// it had at the time of destruction. Thread-safe, and needs no Gpu::Scope.
class GpuBlock {
 public:
  GpuBlock(GpuPool& pool, void* address, size_t size)
      : pool_(pool), address_(address), size_(size) {}
  GpuBlock(const GpuBlock&) = delete;
  ~GpuBlock();

  // The block's address on the GPU.
  std::byte* data() const { return static_cast<std::byte*>(address_); }

  // Records that `stream`, a CUstream that outlives the block, uses the memory.
  // It is the counterpart of torch's Tensor.record_stream.
  void UseOn(uintptr_t stream);

 private:
  const HomeProcess home_;
  GpuPool& pool_;
  void* const address_;
  const size_t size_;
  Mutex mutex_;
  std::set<uintptr_t> streams_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_GPU_POOL_H_
