#include "rdma/cuda/gpu.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/os/process.h"
#include "rdma/cuda/compile.h"

namespace aethergraph {

// Memory from the pool, which goes back in the order of the streams that use
// it.
class Gpu::Block {
 public:
  Block(const Gpu& gpu, void* address) : gpu_(gpu), address_(address) {}
  Block(const Block&) = delete;

  // After an error the memory is kept, since a stream may still be using it.
  ~Block() {
    if (home_.forked()) return;
    const Cuda& cuda = gpu_.cuda_;
    const Scope scope(gpu_);
    for (const uintptr_t stream : streams_) {
      Cuda::Event* done = nullptr;
      if (cuda.EventCreate(&done, Cuda::kUntimedEvent) != 0) return;
      const bool ordered =
          cuda.EventRecord(done, std::bit_cast<Cuda::Stream*>(stream)) == 0 &&
          cuda.StreamWaitEvent(gpu_.freeing_, done, 0) == 0;
      cuda.EventDestroy_v2(done);
      if (!ordered) return;
    }
    cuda.MemFreeAsync(address_, gpu_.freeing_);
  }

  void UseOn(uintptr_t stream) {
    const std::scoped_lock lock(mutex_);
    // That handle means another stream on the thread that may release this. The
    // legacy stream waits for those of all threads.
    streams_.insert(stream == Cuda::kPerThreadStream ? Cuda::kLegacyStream
                                                     : stream);
  }

 private:
  const HomeProcess home_;
  const Gpu& gpu_;
  void* const address_;
  std::mutex mutex_;
  std::set<uintptr_t> streams_;
};

absl::StatusOr<const Gpu*> Gpu::Get(int ordinal) {
  static absl::NoDestructor<std::map<int, std::unique_ptr<Gpu>>> opened;
  const std::scoped_lock lock(ForkSafeMutex<Gpu>());
  if (!opened->contains(ordinal)) {
    AG_ASSIGN_OR_RETURN(const Cuda* cuda, Loaded<Cuda>());
    auto gpu = absl::WrapUnique(new Gpu(*cuda, ordinal));
    AG_RETURN_IF_ERROR(At(absl::StrCat("GPU ", ordinal), gpu->Open()));
    (*opened)[ordinal] = std::move(gpu);
  }
  return opened->at(ordinal).get();
}

absl::Status Gpu::Open() {
  int device = 0;
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.DeviceGet(&device, ordinal_)));
  AG_RETURN_IF_ERROR(
      cuda_.Check(cuda_.DevicePrimaryCtxRetain(&context_, device)));
  const Scope scope(*this);
  AG_RETURN_IF_ERROR(LoadKernel(device));
  AG_RETURN_IF_ERROR(MakePool());
  return cuda_.Check(cuda_.StreamCreate(&freeing_, Cuda::kNonBlockingStream));
}

absl::Status Gpu::LoadKernel(int device) {
  int major = 0;
  int minor = 0;
  int version = 0;
  cuda_.DriverGetVersion(&version);
  cuda_.DeviceGetAttribute(&major, Cuda::kCapabilityMajor, device);
  cuda_.DeviceGetAttribute(&minor, Cuda::kCapabilityMinor, device);
  AG_ASSIGN_OR_RETURN(const std::string code,
                      CompileKernel(10 * major + minor, version / 1000));
  Cuda::Module* module = nullptr;
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.ModuleLoadData(&module, code.data())));
  return cuda_.Check(
      cuda_.ModuleGetFunction(&kernel_, module, "compact_slots"));
}

absl::Status Gpu::MakePool() {
  const Cuda::PoolProperties properties = {.device = ordinal_};
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.MemPoolCreate(&pool_, &properties)));
  // It keeps enough for a few batches, and never has a gather wait for
  // training.
  uint64_t kept_bytes = uint64_t{1} << 30;
  int never = 0;
  cuda_.MemPoolSetAttribute(pool_, Cuda::kPoolReleaseThreshold, &kept_bytes);
  cuda_.MemPoolSetAttribute(pool_, Cuda::kPoolMayAddDependencies, &never);
  return absl::OkStatus();
}

absl::Status Gpu::Launch(Compaction work, Cuda::Stream* stream) const {
  constexpr uint32_t kBlockThreads = 256;
  constexpr uint32_t kWarp = 32;
  // Up to eight words a thread, and at least a sector at a time for a slot.
  const uint32_t words = std::bit_ceil(RowWords(work.row_bytes));
  uint32_t lanes = std::clamp(words / 8, std::min(words, 4U), kWarp);
  const auto address = [](auto& value) { return static_cast<void*>(&value); };
  void* arguments[] = {address(work.slots),      address(work.wanted),
                       address(work.count),      address(work.row_bytes),
                       address(lanes),           address(work.out),
                       address(work.torn_count), address(work.torn)};
  const uint32_t blocks = (work.count - 1) / (kBlockThreads / lanes) + 1;
  const Scope scope(*this);
  return cuda_.Check(cuda_.LaunchKernel(kernel_, blocks, 1, 1, kBlockThreads, 1,
                                        1, 0, stream, arguments, nullptr));
}

absl::StatusOr<GatheredRows> Gpu::NewRows(DType dtype, const Shape& shape,
                                          Cuda::Stream* stream) const {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  const Scope scope(*this);
  void* address = nullptr;
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.MemAllocFromPoolAsync(
      &address, std::max<size_t>(size, 1), pool_, stream)));
  const auto block = std::make_shared<Block>(*this, address);
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.StreamSynchronize(stream)));
  return GatheredRows{
      {dtype, shape, Buffer(block, {static_cast<std::byte*>(address), size})},
      ordinal_,
      [block](uintptr_t user) { block->UseOn(user); }};
}

}  // namespace aethergraph
