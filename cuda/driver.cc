#include "cuda/driver.h"

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<Cuda> Cuda::Load() {
  SharedLibrary library("libcuda.so.1");
  Cuda cuda = {};
#define AG_FIND(name) library.Find("cu" #name, cuda.name)
  AG_FIND(Init);
  AG_FIND(GetErrorString);
  AG_FIND(DriverGetVersion);
  AG_FIND(DeviceGet);
  AG_FIND(DeviceGetAttribute);
  AG_FIND(DeviceGetPCIBusId);
  AG_FIND(DevicePrimaryCtxRetain);
  AG_FIND(CtxPushCurrent_v2);
  AG_FIND(CtxPopCurrent_v2);
  AG_FIND(ModuleLoadData);
  AG_FIND(ModuleGetFunction);
  AG_FIND(LaunchKernel);
  AG_FIND(StreamCreate);
  AG_FIND(StreamDestroy_v2);
  AG_FIND(StreamSynchronize);
  AG_FIND(StreamWaitEvent);
  AG_FIND(EventCreate);
  AG_FIND(EventDestroy_v2);
  AG_FIND(EventRecord);
  AG_FIND(EventSynchronize);
  AG_FIND(MemAlloc_v2);
  AG_FIND(MemFree_v2);
  AG_FIND(MemHostAlloc);
  AG_FIND(MemFreeHost);
  AG_FIND(MemHostRegister_v2);
  AG_FIND(MemHostUnregister);
  AG_FIND(MemPoolCreate);
  AG_FIND(MemPoolSetAttribute);
  AG_FIND(MemPoolTrimTo);
  AG_FIND(MemAllocFromPoolAsync);
  AG_FIND(MemFreeAsync);
  AG_FIND(MemcpyAsync);
  AG_FIND(MemsetD32Async);
  AG_FIND(PointerSetAttribute);
  AG_FIND(MemGetHandleForAddressRange);
#undef AG_FIND
  AG_RETURN_IF_ERROR(
      At("gathering to a GPU needs NVIDIA's driver, for CUDA 12 or later",
         library.status()));
  AG_RETURN_IF_ERROR(cuda.Check(cuda.Init(0)));
  return cuda;
}

absl::Status Cuda::Check(int result) const {
  if (result == 0) return absl::OkStatus();
  const char* text = nullptr;
  GetErrorString(result, &text);
  return {result == kOutOfMemory ? absl::StatusCode::kResourceExhausted
                                 : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("CUDA error ", result, ": ",
                       absl::NullSafeStringView(text))};
}

}  // namespace aethergraph
