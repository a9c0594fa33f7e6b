#ifndef AETHERGRAPH_ENGINE_GRAPH_BRANCH_MEMO_H_
#define AETHERGRAPH_ENGINE_GRAPH_BRANCH_MEMO_H_

#include <atomic>
#include <cstdint>
#include <optional>

namespace aethergraph {

// One number that readers have computed from a subtree of a C-tree, such as the
// sum of its weights. A subtree never changes, so the number holds for all the
// epochs that share it. The key, which is never zero, says what was computed.
//
// Thread-safe. It is a seqlock at which nobody waits: a reader that meets a
// writer finds nothing, and the second of two writers gives up.
class BranchMemo {
 public:
  std::optional<uint64_t> Get(uint64_t key) const {
    const uint64_t version = version_.load(std::memory_order_acquire);
    const bool matches = key_.load(std::memory_order_acquire) == key;
    const uint64_t value = value_.load(std::memory_order_acquire);
    if (matches && version % 2 == 0 &&
        version_.load(std::memory_order_relaxed) == version) {
      return value;
    }
    return std::nullopt;
  }

  // Replaces what was kept under any key.
  void Set(uint64_t key, uint64_t value) {
    uint64_t version = version_.load(std::memory_order_relaxed);
    if (version % 2 != 0 ||
        !version_.compare_exchange_strong(version, version + 1)) {
      return;
    }
    key_.store(key, std::memory_order_release);
    value_.store(value, std::memory_order_release);
    version_.store(version + 2, std::memory_order_release);
  }

 private:
  std::atomic<uint64_t> version_ = 0;  // It is odd during a write.
  std::atomic<uint64_t> key_ = 0;
  std::atomic<uint64_t> value_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_BRANCH_MEMO_H_
