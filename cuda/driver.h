// CUDA's driver API, loaded at run time so that one build also runs on machines
// without it. The declarations follow <cuda.h> of CUDA 13, except that a
// CUdeviceptr is declared as void*, which it equals under unified addressing.

#ifndef AETHERGRAPH_CUDA_DRIVER_H_
#define AETHERGRAPH_CUDA_DRIVER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/shared_library.h"

namespace aethergraph {

// The driver's functions, named without their "cu" prefix. Each returns a
// CUresult. Get the process's one copy with LoadOnce<Cuda>().
struct Cuda {
  static absl::StatusOr<Cuda> Load();

  // Converts a CUresult to a status: RESOURCE_EXHAUSTED if memory ran out, and
  // FAILED_PRECONDITION for any other error.
  absl::Status Check(int result) const;

  // Opaque handles. For example, a Stream* is a CUstream.
  struct Context;
  struct Event;
  struct Function;
  struct Module;
  struct Pool;
  struct Stream;

  // CUmemPoolProps, filled in for a pool of memory on `device`.
  struct PoolProperties {
    int allocation_type = 1;  // CU_MEM_ALLOCATION_TYPE_PINNED
    int handle_types = 0;
    int location_type = 1;  // CU_MEM_LOCATION_TYPE_DEVICE
    int device = 0;
    void* security_attributes = nullptr;
    unsigned char reserved[64] = {};
  };

  // CUDA_ERROR_OUT_OF_MEMORY
  static constexpr int kOutOfMemory = 2;
  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
  static constexpr int kCapabilityMajor = 75;
  static constexpr int kCapabilityMinor = 76;
  // CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES and _RELEASE_THRESHOLD
  static constexpr int kPoolMayAddDependencies = 3;
  static constexpr int kPoolReleaseThreshold = 4;
  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
  static constexpr int kPointerSyncMemops = 6;
  // CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD
  static constexpr int kDmaBufHandle = 1;
  // CU_MEMHOSTREGISTER_PORTABLE
  static constexpr unsigned kPinnedForAllGpus = 1;
  // CU_STREAM_NON_BLOCKING
  static constexpr unsigned kNonBlockingStream = 1;
  // CU_EVENT_DISABLE_TIMING
  static constexpr unsigned kUntimedEvent = 2;
  // CU_STREAM_LEGACY and CU_STREAM_PER_THREAD
  static constexpr uintptr_t kLegacyStream = 1;
  static constexpr uintptr_t kPerThreadStream = 2;

  int (*Init)(unsigned flags);
  int (*GetErrorString)(int result, const char** text);
  int (*DriverGetVersion)(int* version);  // 1000 * major + 10 * minor.
  int (*DeviceGet)(int* device, int ordinal);
  int (*DeviceGetAttribute)(int* value, int attribute, int device);
  int (*DeviceGetPCIBusId)(char* text, int size, int device);
  int (*DevicePrimaryCtxRetain)(Context**, int device);
  int (*CtxPushCurrent_v2)(Context*);
  int (*CtxPopCurrent_v2)(Context**);
  int (*ModuleLoadData)(Module**, const void* image);
  int (*ModuleGetFunction)(Function**, Module*, const char* name);
  int (*LaunchKernel)(Function*, unsigned grid_x, unsigned grid_y,
                      unsigned grid_z, unsigned block_x, unsigned block_y,
                      unsigned block_z, unsigned shared_bytes, Stream*,
                      void** arguments, void** extra);
  int (*StreamCreate)(Stream**, unsigned flags);
  int (*StreamDestroy_v2)(Stream*);
  int (*StreamSynchronize)(Stream*);
  int (*StreamWaitEvent)(Stream*, Event*, unsigned flags);
  int (*EventCreate)(Event**, unsigned flags);
  int (*EventDestroy_v2)(Event*);
  int (*EventRecord)(Event*, Stream*);
  int (*EventSynchronize)(Event*);
  int (*MemAlloc_v2)(void**, size_t size);
  int (*MemFree_v2)(void*);
  int (*MemHostAlloc)(void**, size_t size, unsigned flags);
  int (*MemFreeHost)(void*);
  int (*MemHostRegister_v2)(void*, size_t size, unsigned flags);
  int (*MemHostUnregister)(void*);
  int (*MemPoolCreate)(Pool**, const PoolProperties*);
  int (*MemPoolSetAttribute)(Pool*, int attribute, void* value);
  int (*MemPoolTrimTo)(Pool*, size_t kept_bytes);
  int (*MemAllocFromPoolAsync)(void**, size_t size, Pool*, Stream*);
  int (*MemFreeAsync)(void*, Stream*);
  int (*MemcpyAsync)(void* to, const void* from, size_t size, Stream*);
  int (*MemsetD32Async)(void*, unsigned value, size_t count, Stream*);
  int (*PointerSetAttribute)(const void* value, int attribute, void*);
  int (*MemGetHandleForAddressRange)(void* handle, void*, size_t size, int type,
                                     uint64_t flags);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_DRIVER_H_
