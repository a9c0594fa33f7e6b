// Allocates the arrays of batches as blocks of one region of memory, so that in
// the steady state no page is mapped, faulted in or zeroed. A block is "lent"
// until the last Buffer that refers to it is destroyed.
//
// Thread-safe. Invariants:
// 1. Each block is freed on its own, so keeping one array keeps no other.
// 2. Allocation takes the lowest gap that fits, so the pages ever touched stay
//    close to the peak of lent bytes. The region's size is the pool's budget.
// 3. Blocks may outlive the pool. Once the pool is destroyed, only the pages of
//    lent blocks are kept (but see IdlePages).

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
  // The most blocks that Allocate lends from the region at once, which bounds
  // its search for a gap.
  static constexpr size_t kMaxBlocks = 4096;

  // Whether a destroyed pool gives the pages outside its lent blocks back to
  // the system. A pool that fills shared memory for another process must keep
  // them, because that process may still be reading them.
  enum class IdlePages : uint8_t { kDiscard, kKeep };

  // `region` must come from Reserve or MapSharedMemory.
  explicit BlockPool(const Buffer& region,
                     IdlePages idle = IdlePages::kDiscard);
  // Creates a pool over a private region of `budget` bytes.
  static absl::StatusOr<std::unique_ptr<BlockPool>> Create(size_t budget);

  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  // Returns uninitialised bytes, aligned to a cache line. It never waits for a
  // block to be freed: one that does not fit in the region is allocated outside
  // it. Memory that the pool has not used before must pass CheckRoomToRead.
  absl::StatusOr<Buffer> Allocate(size_t size);

  // Lends the block at `offset`, which another process's pool allocated in the
  // same shared region. Fails unless the block is aligned, inside the region
  // and free in this pool.
  absl::StatusOr<Buffer> Claim(uint64_t offset, uint64_t size);

  // Returns the offset of `block` in the region, or nullopt if it lies outside.
  std::optional<uint64_t> OffsetOf(const Buffer& block) const;

  // Returns the region of the pool that `address` lies in, if that pool has not
  // been destroyed.
  static std::optional<Buffer> RegionAround(const std::byte* address);

  // Returns the offsets of the lent blocks, in ascending order.
  std::vector<uint64_t> LentOffsets() const;

  // Whether lending `size` more bytes would use over half of the region, or
  // over half of kMaxBlocks.
  bool WouldBeCrowded(size_t size) const;

 private:
  class Region;
  std::shared_ptr<Region> region_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_BLOCK_POOL_H_
