// Copies a batch's arrays to a GPU straight from the BlockPool that the sampler
// filled, by pinning the parts of that pool which are in use. A pool reuses its
// lowest pages, so they are pinned once, and no more than its peak.

#ifndef AETHERGRAPH_CUDA_POOL_UPLOAD_H_
#define AETHERGRAPH_CUDA_POOL_UPLOAD_H_

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "cuda/gpu.h"

namespace aethergraph {

// Copies `from` to `to` on `stream`, and waits for that, so the block may then
// be reused. Returns false, having copied nothing, if `from` is in no pool or
// the driver cannot pin it. Thread-safe.
absl::StatusOr<bool> UploadFromPool(const Gpu& gpu,
                                    std::span<const std::byte> from,
                                    std::byte* to, Cuda::Stream* stream);

// Unpins all pools. A later upload pins again what it needs.
void UnpinPools();

}  // namespace aethergraph

#endif  // AETHERGRAPH_CUDA_POOL_UPLOAD_H_
