#ifndef AETHERGRAPH_CLIENT_CACHE_HOST_MEMORY_H_
#define AETHERGRAPH_CLIENT_CACHE_HOST_MEMORY_H_

#include <cstddef>
#include <memory>

#include "client/cache/cache_memory.h"

namespace aethergraph {

// Keeps cached rows in this process's memory. The thread that reads a batch
// gathers them, so the batch is complete when it is returned.
class HostMemory final : public CacheMemory {
 public:
  std::unique_ptr<Slots> NewSlots(size_t row_bytes, BlockPool& pool) override;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_HOST_MEMORY_H_
