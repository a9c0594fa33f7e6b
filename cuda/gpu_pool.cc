#include "cuda/gpu_pool.h"

#include <algorithm>
#include <bit>

#include "absl/memory/memory.h"
#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<GpuPool*> GpuPool::Create(const Gpu& gpu, uint64_t spare_bytes) {
  const Cuda& cuda = gpu.cuda();
  auto made = absl::WrapUnique(new GpuPool(gpu, spare_bytes));
  const Cuda::PoolProperties properties = {.device = gpu.ordinal()};
  AG_RETURN_IF_ERROR(cuda.Check(cuda.MemPoolCreate(&made->pool_, &properties)));
  cuda.MemPoolSetAttribute(made->pool_, Cuda::kPoolReleaseThreshold,
                           &spare_bytes);
  // By default the driver may reuse a block that is still in use, by making the
  // allocating stream wait for it. That would hold up loading behind training.
  int never = 0;
  cuda.MemPoolSetAttribute(made->pool_, Cuda::kPoolMayAddDependencies, &never);
  AG_RETURN_IF_ERROR(cuda.Check(
      cuda.StreamCreate(&made->free_stream_, Cuda::kNonBlockingStream)));
  return made.release();
}

absl::StatusOr<std::shared_ptr<GpuBlock>> GpuPool::Allocate(
    size_t size, Cuda::Stream* stream) {
  const Cuda& cuda = gpu_.cuda();
  size = std::max<size_t>(size, 1);
  void* address = nullptr;
  AG_RETURN_IF_ERROR(AwaitReleases(spare_bytes_));
  int result = cuda.MemAllocFromPoolAsync(&address, size, pool_, stream);
  if (result == Cuda::kOutOfMemory) {
    AG_RETURN_IF_ERROR(AwaitReleases(0));
    cuda.MemPoolTrimTo(pool_, 0);
    result = cuda.MemAllocFromPoolAsync(&address, size, pool_, stream);
  }
  AG_RETURN_IF_ERROR(cuda.Check(result));
  auto block = std::make_shared<GpuBlock>(*this, address, size);
  AG_RETURN_IF_ERROR(cuda.Check(cuda.StreamSynchronize(stream)));
  return block;
}

absl::Status GpuPool::AwaitReleases(uint64_t most_bytes) {
  constexpr size_t kMostEvents = 4096;  // Tiny blocks reach this bound first.
  const Cuda& cuda = gpu_.cuda();
  MutexLock lock(mutex_);
  while (released_bytes_ > most_bytes || releases_.size() > kMostEvents) {
    const Release oldest = releases_.front();
    releases_.pop_front();
    released_bytes_ -= oldest.size;
    lock.unlock();  // So that Free never waits.
    const int result = cuda.EventSynchronize(oldest.freed);
    cuda.EventDestroy_v2(oldest.freed);
    lock.lock();
    AG_RETURN_IF_ERROR(cuda.Check(result));
  }
  return absl::OkStatus();
}

// After an error the memory is leaked, since a stream may still be using it.
void GpuPool::Free(void* address, size_t size,
                   const std::set<uintptr_t>& streams) {
  const Cuda& cuda = gpu_.cuda();
  const Gpu::Scope scope(gpu_);
  Cuda::Event* event = nullptr;
  if (cuda.EventCreate(&event, Cuda::kUntimedEvent) != 0) return;
  // A wait is for the event's latest record, so one event serves them all.
  const auto free_stream_waits_for = [&](uintptr_t stream) {
    return cuda.EventRecord(event, std::bit_cast<Cuda::Stream*>(stream)) == 0 &&
           cuda.StreamWaitEvent(free_stream_, event, 0) == 0;
  };
  if (!std::ranges::all_of(streams, free_stream_waits_for) ||
      cuda.MemFreeAsync(address, free_stream_) != 0 ||
      cuda.EventRecord(event, free_stream_) != 0) {
    cuda.EventDestroy_v2(event);
    return;
  }
  const MutexLock lock(mutex_);
  releases_.push_back({size, event});
  released_bytes_ += size;
}

GpuBlock::~GpuBlock() {
  if (!home_.forked()) pool_.Free(address_, size_, streams_);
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
