// An allocator for the nodes of persistent (copy-on-write) trees. It hands out
// slots of one cache line each, identified by 32-bit handles.
//
// One writer allocates, fills and retires slots. Readers follow only handles
// that were published to them, and a retired slot is reused only after every
// reader that could have seen it has finished, so readers need no
// synchronisation of their own. However long a reader stays, it holds only
// slots of the pages that existed one epoch after its own.

#ifndef AETHERGRAPH_ENGINE_MEMORY_ARENA_H_
#define AETHERGRAPH_ENGINE_MEMORY_ARENA_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engine/base/buffer.h"
#include "engine/memory/memory.h"

namespace aethergraph {

using Handle = uint32_t;

// The handle of a slot that is always zero. It stands for an empty tree, and
// may be read like any other slot.
inline constexpr Handle kNull = 0;

// Like `new`, the constructor and Allocate throw std::bad_alloc when memory
// runs out.
class Arena {
 public:
  Arena();

  template <class T>
  T& At(Handle handle) const {
    static_assert(sizeof(T) <= kCacheLine);
    return *reinterpret_cast<T*>(page_table_[handle / kSlotsPerPage] +
                                 handle % kSlotsPerPage * kCacheLine);
  }

  void Prefetch(Handle handle) const {
    aethergraph::Prefetch(&At<std::byte>(handle));
  }

  // Returns a free slot, whose contents are not cleared.
  Handle Allocate() {
    if (free_.empty()) Grow();
    const Handle handle = free_.back();
    free_.pop_back();
    if (free_.size() >= kPrefetchDistance) {
      Prefetch(free_[free_.size() - kPrefetchDistance]);
    }
    return handle;
  }

  // Declares that the epoch being written no longer refers to the slot. Advance
  // frees the slot once no reader can reach it.
  void Retire(Handle handle) {
    if (num_retiring_ == retiring_.size()) [[unlikely]] {
      retiring_.resize(2 * num_retiring_ + kCacheLine);
    }
    // kNull is left out without a branch, which could not be predicted.
    retiring_[num_retiring_] = handle;
    num_retiring_ += handle != kNull ? 1 : 0;
  }

  // Ends the writing of `epoch`, and frees the retired slots that no reader can
  // reach. Readers may be at any epoch from `oldest` on. If `pinned` is given,
  // they are only at its epochs, which ascend from `oldest` to `epoch`.
  void Advance(uint64_t epoch, uint64_t oldest,
               std::span<const uint64_t> pinned = {});

  size_t bytes() const { return pages_.size() * kHugePage; }

 private:
  static constexpr size_t kSlotsPerPage = kHugePage / kCacheLine;
  static constexpr size_t kMaxPages = (size_t{1} << 32) / kSlotsPerPage;
  static constexpr size_t kPrefetchDistance = 48;

  void Grow();
  // Frees the retired slots that none of the `pinned` epochs can refer to.
  void Sweep(std::span<const uint64_t> pinned);
  // Frees those of the slots that no epoch before `end` can refer to, and files
  // the others under `end`.
  void FreeUnseen(std::vector<Handle>& slots, uint64_t end);

  // The address of each page. Readers index it, so it is never reallocated.
  const std::unique_ptr<std::byte*[]> page_table_;
  std::vector<Buffer> pages_;
  uint64_t epoch_ = 0;  // That of the last Advance.
  // What epoch_ was when each page was added. No earlier epoch refers to it.
  std::vector<uint64_t> page_epochs_;
  std::vector<Handle> free_;
  // It starts with the slots that were retired since the last Advance.
  std::vector<Handle> retiring_;
  size_t num_retiring_ = 0;
  // The slots that were retired before. Only readers of epochs before its key
  // may reach a slot.
  std::map<uint64_t, std::vector<Handle>> retired_;
  size_t retired_since_sweep_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_ARENA_H_
