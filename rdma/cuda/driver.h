// CUDA's driver, loaded at run time. The declarations follow <cuda.h> of CUDA
// 13, with a CUdeviceptr as the pointer that it is under unified addressing.

#ifndef AETHERGRAPH_RDMA_CUDA_DRIVER_H_
#define AETHERGRAPH_RDMA_CUDA_DRIVER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/shared_library.h"

namespace aethergraph {

// Get it with Loaded<Cuda>(). Each function returns a CUresult.
struct Cuda {
  static absl::StatusOr<Cuda> Load();

  absl::Status Check(int result) const;

  struct Context;
  struct Event;
  struct Function;
  struct Module;
  struct Pool;
  struct Stream;

  struct PoolProperties {
    int allocation_type = 1;  // CU_MEM_ALLOCATION_TYPE_PINNED
    int handle_types = 0;
    int location_type = 1;  // CU_MEM_LOCATION_TYPE_DEVICE
    int device = 0;
    void* security_attributes = nullptr;
    unsigned char reserved[64] = {};
  };

  static constexpr int kOutOfMemory = 2;
  static constexpr int kCapabilityMajor = 75;
  static constexpr int kCapabilityMinor = 76;
  static constexpr int kPoolMayAddDependencies = 3;
  static constexpr int kPoolReleaseThreshold = 4;
  static constexpr int kPointerSyncMemops = 6;
  static constexpr int kDmaBufHandle = 1;
  static constexpr unsigned kNonBlockingStream = 1;
  static constexpr unsigned kUntimedEvent = 2;
  static constexpr uintptr_t kLegacyStream = 1;
  static constexpr uintptr_t kPerThreadStream = 2;

  int (*Init)(unsigned flags);
  int (*GetErrorString)(int result, const char** text);
  int (*DriverGetVersion)(int* version);  // 1000 * major + 10 * minor.
  int (*DeviceGet)(int* device, int ordinal);
  int (*DeviceGetAttribute)(int* value, int attribute, int device);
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
  int (*MemPoolCreate)(Pool**, const PoolProperties*);
  int (*MemPoolSetAttribute)(Pool*, int attribute, void* value);
  int (*MemAllocFromPoolAsync)(void**, size_t size, Pool*, Stream*);
  int (*MemFreeAsync)(void*, Stream*);
  int (*MemcpyAsync)(void* to, const void* from, size_t size, Stream*);
  int (*MemsetD32Async)(void*, unsigned value, size_t count, Stream*);
  int (*PointerSetAttribute)(const void* value, int attribute, void*);
  int (*MemGetHandleForAddressRange)(void* handle, void*, size_t size, int type,
                                     uint64_t flags);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_CUDA_DRIVER_H_
