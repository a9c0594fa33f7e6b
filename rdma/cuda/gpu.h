#ifndef AETHERGRAPH_RDMA_CUDA_GPU_H_
#define AETHERGRAPH_RDMA_CUDA_GPU_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "rdma/cuda/driver.h"
#include "rdma/stage.h"

namespace aethergraph {

// A GPU's primary context, which PyTorch uses too, with the kernel loaded. It
// is never destroyed. Thread-safe.
class Gpu {
 public:
  // Makes the context this thread's for as long as it lives.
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

  // The arguments of compact.cu. Every address is on the GPU.
  struct Compaction {
    const void* slots;
    const void* wanted;
    uint32_t count;
    uint32_t row_bytes;
    void* out;
    void* torn_count;  // Grows by the rows that are appended to `torn`.
    void* torn;
  };

  // Compiles the kernel on first use.
  static absl::StatusOr<const Gpu*> Get(int ordinal);

  const Cuda& cuda() const { return cuda_; }

  absl::Status Launch(Compaction work, Cuda::Stream* stream) const;

  // Memory that is ready for `stream` now.
  absl::StatusOr<GatheredRows> NewRows(DType dtype, const Shape& shape,
                                       Cuda::Stream* stream) const;

 private:
  class Block;

  Gpu(const Cuda& cuda, int ordinal) : cuda_(cuda), ordinal_(ordinal) {}

  absl::Status Open();
  absl::Status LoadKernel(int device);
  absl::Status MakePool();

  const Cuda& cuda_;
  const int ordinal_;
  Cuda::Context* context_ = nullptr;
  Cuda::Function* kernel_ = nullptr;
  Cuda::Pool* pool_ = nullptr;
  Cuda::Stream* freeing_ = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_CUDA_GPU_H_
