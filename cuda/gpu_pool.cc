#include "cuda/gpu_pool.h"

#include <algorithm>
#include <bit>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<GpuPool> GpuPool::Create(const Gpu& gpu, uint64_t kept_bytes) {
  const Cuda& cuda = gpu.cuda();
  GpuPool made(gpu);
  const Cuda::PoolProperties properties = {.device = gpu.ordinal()};
  AG_RETURN_IF_ERROR(cuda.Check(cuda.MemPoolCreate(&made.pool_, &properties)));
  cuda.MemPoolSetAttribute(made.pool_, Cuda::kPoolReleaseThreshold,
                           &kept_bytes);
  // By default the driver may reuse a block that is still in use, by making the
  // allocating stream wait for it. That would hold up loading behind training.
  int never = 0;
  cuda.MemPoolSetAttribute(made.pool_, Cuda::kPoolMayAddDependencies, &never);
  AG_RETURN_IF_ERROR(cuda.Check(
      cuda.StreamCreate(&made.free_stream_, Cuda::kNonBlockingStream)));
  return made;
}

absl::StatusOr<std::shared_ptr<GpuBlock>> GpuPool::Allocate(
    size_t size, Cuda::Stream* stream) const {
  const Cuda& cuda = gpu_->cuda();
  void* address = nullptr;
  AG_RETURN_IF_ERROR(cuda.Check(cuda.MemAllocFromPoolAsync(
      &address, std::max<size_t>(size, 1), pool_, stream)));
  auto block = std::make_shared<GpuBlock>(*gpu_, address, free_stream_);
  AG_RETURN_IF_ERROR(cuda.Check(cuda.StreamSynchronize(stream)));
  return block;
}

// After an error the memory is leaked, since a stream may still be using it.
GpuBlock::~GpuBlock() {
  if (home_.forked()) return;
  const Cuda& cuda = gpu_.cuda();
  const Gpu::Scope scope(gpu_);
  for (const uintptr_t stream : streams_) {
    Cuda::Event* done = nullptr;
    if (cuda.EventCreate(&done, Cuda::kUntimedEvent) != 0) return;
    const bool ordered =
        cuda.EventRecord(done, std::bit_cast<Cuda::Stream*>(stream)) == 0 &&
        cuda.StreamWaitEvent(free_stream_, done, 0) == 0;
    cuda.EventDestroy_v2(done);
    if (!ordered) return;
  }
  cuda.MemFreeAsync(address_, free_stream_);
}

void GpuBlock::UseOn(uintptr_t stream) {
  const MutexLock lock(mutex_);
  // The per-thread handle names a different stream on each thread, and any
  // thread may destroy the block. The legacy stream stands in for it, because
  // it waits for the per-thread streams of all threads.
  streams_.insert(stream == Cuda::kPerThreadStream ? Cuda::kLegacyStream
                                                   : stream);
}

}  // namespace aethergraph
