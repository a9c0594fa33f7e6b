#include "cuda/gpu.h"

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/memory/memory.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/os/process.h"

namespace aethergraph {

absl::StatusOr<const Gpu*> Gpu::Get(int ordinal) {
  static absl::NoDestructor<std::map<int, std::unique_ptr<Gpu>>> opened;
  const MutexLock lock(ForkSafeMutex<Gpu>());
  if (!opened->contains(ordinal)) {
    AG_ASSIGN_OR_RETURN(const Cuda* cuda, LoadOnce<Cuda>());
    auto gpu = absl::WrapUnique(new Gpu(*cuda, ordinal));
    AG_RETURN_IF_ERROR(At(absl::StrCat("GPU ", ordinal), gpu->Open()));
    (*opened)[ordinal] = std::move(gpu);
  }
  return opened->at(ordinal).get();
}

absl::Status Gpu::Open() {
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.DeviceGet(&device_, ordinal_)));
  if (char text[32] = {};
      cuda_.DeviceGetPCIBusId(text, sizeof(text), device_) == 0) {
    pci_address_ = text;
  }
  return cuda_.Check(cuda_.DevicePrimaryCtxRetain(&context_, device_));
}

absl::StatusOr<Cuda::Function*> Gpu::LoadKernel(
    const KernelSource& source) const {
  int major = 0;
  int minor = 0;
  int version = 0;
  cuda_.DriverGetVersion(&version);
  cuda_.DeviceGetAttribute(&major, Cuda::kCapabilityMajor, device_);
  cuda_.DeviceGetAttribute(&minor, Cuda::kCapabilityMinor, device_);
  AG_ASSIGN_OR_RETURN(
      const std::string code,
      CompileKernel(source, 10 * major + minor, version / 1000));
  Cuda::Module* module = nullptr;
  AG_RETURN_IF_ERROR(cuda_.Check(cuda_.ModuleLoadData(&module, code.data())));
  Cuda::Function* kernel = nullptr;
  AG_RETURN_IF_ERROR(
      cuda_.Check(cuda_.ModuleGetFunction(&kernel, module, source.function)));
  return kernel;
}

absl::Status Gpu::Launch(Cuda::Function* kernel, uint32_t blocks,
                         uint32_t threads_per_block, std::span<void*> arguments,
                         Cuda::Stream* stream) const {
  return cuda_.Check(cuda_.LaunchKernel(kernel, blocks, 1, 1, threads_per_block,
                                        1, 1, 0, stream, arguments.data(),
                                        nullptr));
}

}  // namespace aethergraph
