// An allocator for the nodes of persistent (copy-on-write) trees. It hands out
// slots of one cache line each, identified by 32-bit handles.
//
// One writer allocates, fills and retires slots. Readers follow only handles
// that were published to them, and a retired slot is reused only after every
// reader that could have seen it has finished, so readers need no
// synchronisation of their own.

#ifndef AETHERGRAPH_ENGINE_MEMORY_ARENA_H_
#define AETHERGRAPH_ENGINE_MEMORY_ARENA_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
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
  // frees the slot once no reader of an earlier epoch is left.
  void Retire(Handle handle) {
    if (num_retiring_ == retiring_.size()) [[unlikely]] {
      retiring_.resize(2 * num_retiring_ + kCacheLine);
    }
    // kNull is left out without a branch, which could not be predicted.
    retiring_[num_retiring_] = handle;
    num_retiring_ += handle != kNull ? 1 : 0;
  }

  // Ends the writing of `epoch`, and frees the retired slots that no reader at
  // epoch `oldest` or later can reach.
  void Advance(uint64_t epoch, uint64_t oldest);

  size_t bytes() const { return pages_.size() * kHugePage; }

 private:
  static constexpr size_t kSlotsPerPage = kHugePage / kCacheLine;
  static constexpr size_t kMaxPages = (size_t{1} << 32) / kSlotsPerPage;
  static constexpr size_t kPrefetchDistance = 48;

  struct Retired {
    uint64_t epoch;  // The first epoch that does not refer to these slots.
    std::vector<Handle> handles;
  };

  void Grow();

  // The address of each page. Readers index it, so it is never reallocated.
  const std::unique_ptr<std::byte*[]> page_table_;
  std::vector<Buffer> pages_;
  std::vector<Handle> free_;
  // It starts with the slots that were retired since the last Advance.
  std::vector<Handle> retiring_;
  size_t num_retiring_ = 0;
  std::deque<Retired> retired_;  // The slots retired before, oldest first.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_ARENA_H_
