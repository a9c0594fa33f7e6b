#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_

#include <algorithm>
#include <cstddef>
#include <span>

#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {

// Packs many small arrays into a few large allocations, called slabs, so that a
// MemoryBudget counts them and can put them on disk. A slab is freed when the
// last Buffer in it is destroyed. Thread-safe.
class Slabs {
 public:
  // Copies a contiguous range into a slab, and returns the copy.
  absl::StatusOr<Buffer> Store(const auto& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    AG_ASSIGN_OR_RETURN(Buffer copy, Reserve(bytes.size()));
    std::ranges::copy(bytes, copy.data());
    return copy;
  }

  // Lets go of the unused end of the current slab, so that the slab can be
  // freed.
  void Close() {
    const MutexLock lock(mutex_);
    free_ = Buffer();
  }

 private:
  absl::StatusOr<Buffer> Reserve(size_t size) {
    const size_t padded = RoundUp(size, sizeof(uint64_t));
    const MutexLock lock(mutex_);
    if (padded > free_.size()) {
      AG_ASSIGN_OR_RETURN(free_,
                          Allocate(RoundUp(padded + total_ / 4, kHugePage)));
      total_ += free_.size();
    }
    return std::exchange(free_, free_.Slice(padded, free_.size() - padded))
        .Slice(0, size);
  }

  Mutex mutex_;
  // The unused end of the current slab.
  Buffer free_ ABSL_GUARDED_BY(mutex_);
  size_t total_ ABSL_GUARDED_BY(mutex_) = 0;  // The bytes allocated so far.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_SLABS_H_
