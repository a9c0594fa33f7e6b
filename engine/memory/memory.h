// Allocates the blocks that arrays live in, within a budget if there is one.

#ifndef AETHERGRAPH_ENGINE_MEMORY_MEMORY_H_
#define AETHERGRAPH_ENGINE_MEMORY_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/os/mapping.h"
#include "engine/os/resources.h"

namespace aethergraph {

inline constexpr size_t kCacheLine = 64;
// Allocate takes blocks up to this size from the heap, and maps larger ones.
inline constexpr size_t kLargestHeapBlock = size_t{256} << 10;

// How a block will be accessed. A block that is read and written sequentially
// loses little by being on disk, so it stays in memory only while at most half
// of a MemoryBudget is then in use. A randomly accessed block may use all of
// it.
enum class Access : uint8_t { kStreamed, kRandom };

// While this object exists, the blocks over kLargestHeapBlock that its thread
// allocates take at most `bytes` of memory in all. A block that does not fit,
// or that would take over half of what the process has left, is mapped from an
// unlinked file in `directory` instead, which the kernel pages in and out, and
// deletes when the block is freed.
class MemoryBudget {
 public:
  MemoryBudget(uint64_t bytes, std::filesystem::path directory);
  // Makes this thread share another thread's budget, or have none if `other` is
  // null.
  explicit MemoryBudget(const MemoryBudget* other);
  MemoryBudget(const MemoryBudget&) = delete;
  ~MemoryBudget();

  // Returns the calling thread's budget, or null if it has none.
  static const MemoryBudget* Current();

  absl::StatusOr<Buffer> Allocate(size_t size, Access access) const;

 private:
  struct Account;

  const std::shared_ptr<Account> account_;
  const MemoryBudget* const outer_;  // The budget that the destructor restores.
};

// Returns zeroed memory, aligned to a cache line. The pages of a large block
// cost nothing until they are touched.
absl::StatusOr<Buffer> Allocate(size_t size, Access access = Access::kStreamed);

// Allocates `count` elements of T. A size that overflows is an error.
template <class T>
absl::StatusOr<Buffer> AllocateFor(size_t count,
                                   Access access = Access::kStreamed) {
  size_t size = 0;
  return Allocate(
      __builtin_mul_overflow(count, sizeof(T), &size) ? SIZE_MAX : size,
      access);
}

absl::StatusOr<Buffer> CopyOf(std::span<const std::byte> bytes);

// Returns the most bytes that one query's result may take in the process that
// asks for it. The limit leaves room for the query's working memory, which can
// be nearly as large as the result.
inline uint64_t LargestResult() { return MemoryLimit() / 3; }

// Starts loading a cache line for reading. `address` need not be valid.
inline void Prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_MEMORY_H_
