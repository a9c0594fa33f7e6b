// Copies a batch's arrays to a GPU straight from the BlockPool that the sampler
// filled, by pinning the parts of that pool which are in use. A pool reuses its
// lowest pages, so they are pinned once, and no more than its peak.
//
// Thread-safe. A pool must have only one uploader, since the driver pins a page
// only once. The uploader unpins its pools when it is destroyed, and a pool
// that was destroyed earlier at the next upload.

#ifndef AETHERGRAPH_CUDA_POOL_UPLOADER_H_
#define AETHERGRAPH_CUDA_POOL_UPLOADER_H_

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "cuda/gpu.h"
#include "engine/base/mutex.h"

namespace aethergraph {

class PoolUploader {
 public:
  // Copies `from` to `to` on `stream`, and waits for that, so the block may
  // then be reused. Returns false, having copied nothing, if `from` is in no
  // pool or the driver cannot pin it.
  absl::StatusOr<bool> Upload(const Gpu& gpu, std::span<const std::byte> from,
                              std::byte* to, Cuda::Stream* stream);

 private:
  class Piece;
  using Pieces = std::vector<std::shared_ptr<const Piece>>;

  // Returns the pinned pieces that cover `bytes`, in order, or else none.
  Pieces Pin(const Gpu& gpu, std::span<const std::byte> bytes);

  Mutex mutex_;  // It is not held during a copy.
  std::map<const std::byte*, std::shared_ptr<const Piece>> by_address_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_POOL_UPLOADER_H_
