// Slots of one cache line, named by 32-bit handles, for persistent structures.
//
// One writer allocates, fills and retires slots. Readers follow only handles
// that were published to them, and a retired slot is reused only after every
// reader who could have seen it has gone, so they need no synchronisation of
// their own.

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

// A slot of zeros, which stands for anything empty and may be read like any
// other.
inline constexpr Handle kNull = 0;

// Like `new`, it throws std::bad_alloc when memory runs out.
class Arena {
 public:
  Arena();

  template <class T>
  T& At(Handle handle) const {
    static_assert(sizeof(T) <= kCacheLine);
    return *reinterpret_cast<T*>(table_[handle / kSlotsPerPage] +
                                 handle % kSlotsPerPage * kCacheLine);
  }

  void Prefetch(Handle handle) const {
    aethergraph::Prefetch(&At<std::byte>(handle));
  }

  // The slot holds whatever it held before.
  Handle Allocate() {
    if (free_.empty()) Grow();
    const Handle handle = free_.back();
    free_.pop_back();
    if (free_.size() >= kAhead) Prefetch(free_[free_.size() - kAhead]);
    return handle;
  }

  // The epoch being written no longer refers to the slot.
  void Retire(Handle handle) {
    if (handle != kNull) retiring_.push_back(handle);
  }

  // Ends the writing of `epoch`, and frees what no reader from `oldest` on can
  // see.
  void Advance(uint64_t epoch, uint64_t oldest);

  size_t bytes() const { return pages_.size() * kHugePage; }

 private:
  static constexpr size_t kSlotsPerPage = kHugePage / kCacheLine;
  static constexpr size_t kMaxPages = (size_t{1} << 32) / kSlotsPerPage;
  static constexpr size_t kAhead = 48;

  struct Retired {
    uint64_t epoch;  // The first that does not refer to them.
    std::vector<Handle> handles;
  };

  void Grow();

  const std::unique_ptr<std::byte*[]> table_;  // Of pages. It never moves.
  std::vector<Buffer> pages_;
  std::vector<Handle> free_;
  std::vector<Handle> retiring_;
  std::deque<Retired> retired_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_ARENA_H_
