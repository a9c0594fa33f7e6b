#include "rdma/gpu_compactor.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>

#include "absl/base/no_destructor.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "rdma/compact_source.h"

namespace aethergraph {

absl::StatusOr<const GpuCompactor*> GpuCompactor::Get(int ordinal) {
  static absl::NoDestructor<std::map<int, GpuCompactor>> created;
  AG_ASSIGN_OR_RETURN(const Gpu* gpu, Gpu::Get(ordinal));
  const MutexLock lock(ForkSafeMutex<GpuCompactor>());
  if (!created->contains(ordinal)) {
    const absl::StatusOr<GpuCompactor> compactor = Create(*gpu);
    AG_RETURN_IF_ERROR(At(absl::StrCat("GPU ", ordinal), compactor.status()));
    created->emplace(ordinal, *compactor);
  }
  return &created->at(ordinal);
}

absl::StatusOr<GpuCompactor> GpuCompactor::Create(const Gpu& gpu) {
  constexpr uint64_t kSpareBytes = uint64_t{1} << 30;  // A few batches' rows.
  const Gpu::Scope scope(gpu);
  AG_ASSIGN_OR_RETURN(Cuda::Function* const kernel,
                      gpu.LoadKernel(CompactKernelSource()));
  AG_ASSIGN_OR_RETURN(GpuPool* const pool, GpuPool::Create(gpu, kSpareBytes));
  return GpuCompactor(gpu, kernel, pool);
}

absl::Status GpuCompactor::Launch(Arguments work, Cuda::Stream* stream) const {
  constexpr uint32_t kBlockThreads = 256;
  constexpr uint32_t kWarp = 32;
  // `lanes` threads share a slot: one for every eight words, up to a warp.
  // There are at least four, which read a 32-byte sector, unless the row is
  // shorter.
  const uint32_t words = std::bit_ceil(RowWords(work.row_bytes));
  uint32_t lanes = std::clamp(words / 8, std::min(words, 4U), kWarp);
  const auto address = [](auto& value) { return static_cast<void*>(&value); };
  void* arguments[] = {
      address(work.slots),      address(work.wanted), address(work.count),
      address(work.row_bytes),  address(lanes),       address(work.out),
      address(work.torn_count), address(work.torn),   address(work.any_lost)};
  const uint32_t blocks = (work.count - 1) / (kBlockThreads / lanes) + 1;
  const Gpu::Scope scope(gpu_);
  return gpu_.Launch(kernel_, blocks, kBlockThreads, arguments, stream);
}

absl::StatusOr<GatheredRows> GpuCompactor::NewRows(DType dtype,
                                                   const Shape& shape,
                                                   Cuda::Stream* stream) const {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  const Gpu::Scope scope(gpu_);
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<GpuBlock> block,
                      pool_->Allocate(size, stream));
  return GatheredRows{{dtype, shape, Buffer(block, {block->data(), size})},
                      gpu_.ordinal(),
                      [block](uintptr_t user) { block->UseOn(user); }};
}

}  // namespace aethergraph
