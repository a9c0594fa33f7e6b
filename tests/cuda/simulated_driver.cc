// A stand-in for libcuda and NVRTC, so that the code which drives a GPU runs on
// any machine. It shows that code's logic, and nothing about NVIDIA's driver.
//
// The GPU's memory is the host's, and its one kernel is rdma/compact.cu. Work
// on a stream runs as late as it may: only once somebody waits for it. So a
// missing wait gives wrong rows every time.
//
// tests/rdma/simulated_gpu.py compiles and loads it. Only one thread may call
// it.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

namespace {

// The kernel runs with blocks of one thread, and so never shuffles.
struct Index {
  uint32_t x;
};
constexpr Index blockDim = {1};
constexpr Index threadIdx = {0};
Index blockIdx;

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names.
#define __device__
#define __global__
int __ffs(uint32_t bits) { return std::countr_zero(bits) + 1; }
uint64_t __shfl_xor_sync(uint32_t, uint64_t, uint32_t) { __builtin_trap(); }
// NOLINTEND(bugprone-reserved-identifier)
uint32_t atomicAdd(uint32_t* counter, uint32_t count) {
  return std::exchange(*counter, *counter + count);
}

}  // namespace

#include "rdma/compact.cu"

namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNotSupported = 801;

struct Stream {
  void RunUntil(size_t count) {
    for (; done < count; ++done) {
      waiting.front()();
      waiting.pop_front();
    }
  }
  size_t queued() const { return done + waiting.size(); }

  std::deque<std::function<void()>> waiting;
  size_t done = 0;
};

// It is complete once its stream has done `count` pieces of work.
struct Event {
  uintptr_t stream = 0;
  size_t count = 0;
};

std::map<uintptr_t, Stream> streams;
uintptr_t last_stream = 1000;  // Tests may use lower handles as they like.
std::map<void*, size_t> gpu_memory;
std::map<void*, size_t> pinned_memory;
std::map<void*, size_t> pool_memory;
std::map<const char*, size_t> registered_memory;

void* Map(size_t size, void* at = nullptr) {
  return mmap(at, size, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | (at == nullptr ? 0 : MAP_FIXED), -1,
              0);
}

int Allocate(std::map<void*, size_t>& blocks, void** address, size_t size) {
  *address = Map(size);
  blocks[*address] = size;
  return 0;
}

int Free(std::map<void*, size_t>& blocks, void* address) {
  if (const auto block = blocks.extract(address)) {
    munmap(address, block.mapped());
  }
  return 0;
}

int Queue(uintptr_t stream, std::function<void()> work) {
  streams[stream].waiting.push_back(std::move(work));
  return 0;
}

template <class T>
int Give(T* place, T value) {
  *place = value;
  return 0;
}

template <class T>
T Argument(void* address) {
  return *static_cast<T*>(address);
}

}  // namespace

extern "C" {

// What tests may read and set.
uint64_t simulated_launches = 0;
uint64_t simulated_pool_bytes = 0;
uint64_t simulated_pool_capacity = UINT64_MAX;
uint64_t simulated_registered_bytes = 0;
uint64_t simulated_registered_capacity = UINT64_MAX;

// Moves the GPU's memory to other pages. A card that has registered it goes on
// writing to the old ones, so its writes complete and never arrive.
void simulated_lose_writes() {
  for (const auto& [address, size] : gpu_memory) {
    const auto* const bytes = static_cast<const char*>(address);
    const std::vector<char> kept(bytes, bytes + size);
    std::memcpy(Map(size, address), kept.data(), size);
  }
}

// These calls have nothing to do here.
#define SUCCEEDS(name) \
  int name() { return 0; }
SUCCEEDS(cuInit)
SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuDeviceGetAttribute)
SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuMemPoolCreate)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuMemPoolTrimTo)
SUCCEEDS(cuPointerSetAttribute)
SUCCEEDS(nvrtcCreateProgram)
SUCCEEDS(nvrtcDestroyProgram)
SUCCEEDS(nvrtcCompileProgram)
SUCCEEDS(nvrtcGetProgramLogSize)
SUCCEEDS(nvrtcGetProgramLog)
SUCCEEDS(nvrtcGetCUBINSize)
SUCCEEDS(nvrtcGetCUBIN)
#undef SUCCEEDS

// No real NVRTC has this version, so this library is the one that is loaded.
int cuDriverGetVersion(int* version) { return Give(version, 99'000); }
int cuMemGetHandleForAddressRange() { return kNotSupported; }
int cuDeviceGetPCIBusId(char* text, int size) {
  std::snprintf(text, size, "FFFF:FF:00.0");
  return 0;
}

int cuStreamCreate(uintptr_t* stream) { return Give(stream, ++last_stream); }
int cuStreamSynchronize(uintptr_t stream) {
  streams[stream].RunUntil(streams[stream].queued());
  return 0;
}

int cuEventCreate(Event** event) { return Give(event, new Event); }
int cuEventDestroy_v2(Event* event) {
  delete event;
  return 0;
}
int cuEventRecord(Event* event, uintptr_t stream) {
  return Give(event, {stream, streams[stream].queued()});
}
int cuEventSynchronize(const Event* event) {
  streams[event->stream].RunUntil(event->count);
  return 0;
}
int cuStreamWaitEvent(uintptr_t stream, const Event* event) {
  return Queue(stream, [recorded = *event] { cuEventSynchronize(&recorded); });
}

int cuMemAlloc_v2(void** address, size_t size) {
  return Allocate(gpu_memory, address, size);
}
int cuMemFree_v2(void* address) { return Free(gpu_memory, address); }
int cuMemHostAlloc(void** address, size_t size) {
  return Allocate(pinned_memory, address, size);
}
int cuMemFreeHost(void* address) { return Free(pinned_memory, address); }

int cuMemHostRegister_v2(const char* address, size_t size) {
  if (simulated_registered_bytes + size > simulated_registered_capacity) {
    return kOutOfMemory;
  }
  if (!registered_memory.emplace(address, size).second) return kInvalidValue;
  simulated_registered_bytes += size;
  return 0;
}
int cuMemHostUnregister(const char* address) {
  simulated_registered_bytes -= registered_memory.extract(address).mapped();
  return 0;
}

int cuMemAllocFromPoolAsync(void** address, size_t size) {
  if (simulated_pool_bytes + size > simulated_pool_capacity) {
    return kOutOfMemory;
  }
  simulated_pool_bytes += size;
  return Allocate(pool_memory, address, size);
}
int cuMemFreeAsync(void* address, uintptr_t stream) {
  return Queue(stream, [=] {
    simulated_pool_bytes -= pool_memory.at(address);
    Free(pool_memory, address);
  });
}

int cuMemcpyAsync(void* to, const void* from, size_t size, uintptr_t stream) {
  // A copy that starts in a registered range must end in it.
  const auto* const first = static_cast<const char*>(from);
  for (const auto& [address, length] : registered_memory) {
    const char* const end = address + length;
    if (first >= address && first < end && first + size > end) {
      return kInvalidValue;
    }
  }
  return Queue(stream, [=] { std::memcpy(to, from, size); });
}
int cuMemsetD32Async(uint32_t* to, uint32_t value, size_t count,
                     uintptr_t stream) {
  return Queue(stream, [=] { std::fill_n(to, count, value); });
}

int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, unsigned, uintptr_t stream, void** arguments) {
  using aethergraph::WantedRow;
  ++simulated_launches;
  const auto count = Argument<uint32_t>(arguments[2]);
  const auto kernel = std::bind_front(
      aethergraph::compact_slots, Argument<uint64_t*>(arguments[0]),
      Argument<WantedRow*>(arguments[1]), count,
      Argument<uint32_t>(arguments[3]),
      /*lanes=*/1, Argument<uint8_t*>(arguments[5]),
      Argument<uint32_t*>(arguments[6]), Argument<WantedRow*>(arguments[7]),
      Argument<uint32_t*>(arguments[8]));
  return Queue(stream, [=] {
    for (blockIdx = {0}; blockIdx.x < count; ++blockIdx.x) kernel();
  });
}

}  // extern "C"
