// Lends items, such as frames of packet memory, from one thread to another, and
// brings them back. Lock-free.
//
// Items pass three positions, which only rise: reclaimed <= released <= pushed.
// 1. The producer owns `pushed_` and `reclaimed_`; the consumer, `released_`.
// 2. From Push to Release, an item and what it refers to are the consumer's.
//    The stores of both positions release, and the other side's loads acquire.

#ifndef AETHERGRAPH_XDP_SHARED_MEMORY_RING_H_
#define AETHERGRAPH_XDP_SHARED_MEMORY_RING_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/memory/memory.h"

namespace aethergraph {

template <class T>
class SharedMemoryRing {
 public:
  explicit SharedMemoryRing(size_t capacity)
      : items_(std::bit_ceil(capacity)) {}

  // For the producer. Push needs room.
  size_t lent() const {
    return pushed_.load(std::memory_order_relaxed) - reclaimed_;
  }
  size_t room() const { return items_.size() - lent(); }

  void Push(const T& item) {
    const uint64_t position = pushed_.load(std::memory_order_relaxed);
    items_[SlotOf(position)] = item;
    pushed_.store(position + 1, std::memory_order_release);
  }

  // Calls `take_back` on each item that has been released, oldest first.
  void Reclaim(const auto& take_back) {
    const uint64_t released = released_.load(std::memory_order_acquire);
    while (reclaimed_ < released) take_back(items_[SlotOf(reclaimed_++)]);
  }

  // For the consumer. Front and Release need a waiting item.
  size_t waiting() const {
    return pushed_.load(std::memory_order_acquire) -
           released_.load(std::memory_order_relaxed);
  }

  const T& Front() const {
    return items_[SlotOf(released_.load(std::memory_order_relaxed))];
  }

  void Release() {
    released_.store(released_.load(std::memory_order_relaxed) + 1,
                    std::memory_order_release);
  }

 private:
  size_t SlotOf(uint64_t position) const {
    return position & (items_.size() - 1);
  }

  std::vector<T> items_;
  alignas(kCacheLine) std::atomic<uint64_t> pushed_ = 0;
  uint64_t reclaimed_ = 0;
  alignas(kCacheLine) std::atomic<uint64_t> released_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_SHARED_MEMORY_RING_H_
