#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <span>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {

// Packs what has been read into few, large blocks, so that a MemoryBudget sees
// it and can put it on disk. A block goes when its last part does. Thread-safe.
class Slabs {
 public:
  absl::StatusOr<Buffer> Keep(const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    AG_ASSIGN_OR_RETURN(Buffer copy, Take(bytes.size()));
    std::ranges::copy(bytes, copy.data());
    return copy;
  }

  void Close() { free_ = Buffer(); }

 private:
  absl::StatusOr<Buffer> Take(size_t size) {
    const size_t padded = RoundUp(size, sizeof(uint64_t));
    const std::scoped_lock lock(mutex_);
    if (padded > free_.size()) {
      AG_ASSIGN_OR_RETURN(free_,
                          Allocate(RoundUp(padded + total_ / 4, kHugePage)));
      total_ += free_.size();
    }
    return std::exchange(free_, free_.Slice(padded, free_.size() - padded))
        .Slice(0, size);
  }

  std::mutex mutex_;
  Buffer free_;
  size_t total_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_
