#ifndef AETHERGRAPH_CUDA_GPU_H_
#define AETHERGRAPH_CUDA_GPU_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cuda/compile.h"
#include "cuda/driver.h"

namespace aethergraph {

// One GPU, used through its primary context, which PyTorch uses too. It is
// never destroyed. Thread-safe.
//
//   AG_ASSIGN_OR_RETURN(const Gpu* gpu, Gpu::Get(0));
//   const Gpu::Scope scope(*gpu);
//   AG_ASSIGN_OR_RETURN(Cuda::Function* kernel, gpu->LoadKernel(source));
//   return gpu->Launch(kernel, blocks, 256, arguments, stream);
class Gpu {
 public:
  // Makes the GPU's context current on this thread until the end of the scope.
  // Most of the driver's functions act on the current context. Scopes may nest.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu)
        : cuda_(gpu.cuda_),
          pushed_(cuda_.CtxPushCurrent_v2(gpu.context_) == 0) {}
    Scope(const Scope&) = delete;
    ~Scope() {
      Cuda::Context* popped = nullptr;
      if (pushed_) cuda_.CtxPopCurrent_v2(&popped);
    }

   private:
    const Cuda& cuda_;
    const bool pushed_;
  };

  // Returns the GPU that torch calls "cuda:`ordinal`", and opens it on first
  // use. It takes a ForkSafeMutex, so the caller must not hold one.
  static absl::StatusOr<const Gpu*> Get(int ordinal);

  const Cuda& cuda() const { return cuda_; }
  int ordinal() const { return ordinal_; }
  // Such as "0000:3B:00.0", or empty if the driver does not tell.
  const std::string& pci_address() const { return pci_address_; }

  // Compiles a kernel for this GPU and loads it. Every call compiles anew and
  // nothing is ever unloaded, so keep the result. Call it within a Scope.
  absl::StatusOr<Cuda::Function*> LoadKernel(const KernelSource& source) const;

  // Queues `kernel` on `stream`, as a one-dimensional grid. `arguments` has the
  // address of each of the kernel's arguments. Call it within a Scope.
  absl::Status Launch(Cuda::Function* kernel, uint32_t blocks,
                      uint32_t threads_per_block, std::span<void*> arguments,
                      Cuda::Stream* stream) const;

 private:
  Gpu(const Cuda& cuda, int ordinal) : cuda_(cuda), ordinal_(ordinal) {}

  absl::Status Open();

  const Cuda& cuda_;
  const int ordinal_;
  int device_ = 0;  // The driver's CUdevice.
  Cuda::Context* context_ = nullptr;
  std::string pci_address_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_GPU_H_
