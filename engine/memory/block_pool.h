// Hands out the arrays of batches from one region, so that in the steady state
// no page is mapped, faulted in or zeroed.
//
// Thread-safe. Invariants:
// 1. Each block is lent alone, so keeping one array keeps no other.
// 2. The lowest gap that fits is taken, so the pages ever touched stay close to
//    the most that was out at once. The region's size is the pool's budget.
// 3. Blocks outlive the pool. Once it is gone, so are all pages but theirs.

#ifndef AETHERGRAPH_ENGINE_MEMORY_BLOCK_POOL_H_
#define AETHERGRAPH_ENGINE_MEMORY_BLOCK_POOL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"

namespace aethergraph {

inline constexpr size_t kDefaultPoolBytes = size_t{4} << 30;

class BlockPool {
 public:
  // Bounds the search for a gap.
  static constexpr size_t kMaxBlocks = 4096;

  // Whether a destroyed pool discards its idle pages. The lender of shared
  // memory must not: the borrower may still be reading them.
  enum class IdlePages : uint8_t { kDiscard, kKeep };

  // `region` comes from Reserve or MapSharedMemory.
  explicit BlockPool(const Buffer& region,
                     IdlePages idle = IdlePages::kDiscard);
  static absl::StatusOr<std::unique_ptr<BlockPool>> Create(size_t budget);

  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  // Uninitialised bytes, aligned to a cache line. Never waits: what does not
  // fit in the region is allocated outside it.
  absl::StatusOr<Buffer> Allocate(size_t size);

  // The block that another process's pool chose in the same shared region.
  absl::StatusOr<Buffer> Claim(uint64_t offset, uint64_t size);

  // Where `block` starts, if it is in the region.
  std::optional<uint64_t> OffsetOf(const Buffer& block) const;

  // Where the blocks that are out start, in ascending order.
  std::vector<uint64_t> LentOffsets() const;

  // Whether `size` more bytes would put over half of either limit in use.
  bool WouldBeCrowded(size_t size) const;

 private:
  class Region;
  std::shared_ptr<Region> region_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_BLOCK_POOL_H_
