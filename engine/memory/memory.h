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
// Allocate gives anything larger a mapping of its own.
inline constexpr size_t kLargestHeapBlock = size_t{256} << 10;

// What is streamed through loses little on disk, so it gets at most half of a
// MemoryBudget.
enum class Access : uint8_t { kStreamed, kRandom };

// While it lives, the large blocks that this thread allocates stay within
// `bytes` of memory. Those that do not fit are mapped from nameless files in
// `directory`, which the kernel pages in and out, and which go when they do.
class MemoryBudget {
 public:
  MemoryBudget(uint64_t bytes, std::filesystem::path directory);
  // Puts this thread under another's budget, which may be null.
  explicit MemoryBudget(const MemoryBudget* other);
  MemoryBudget(const MemoryBudget&) = delete;
  ~MemoryBudget();

  static const MemoryBudget* Current();

  absl::StatusOr<Buffer> Allocate(size_t size, Access access) const;

 private:
  struct Account;

  const std::shared_ptr<Account> account_;
  const MemoryBudget* const outer_;
};

// Zeroed memory, aligned to a cache line. Pages cost nothing until touched.
absl::StatusOr<Buffer> Allocate(size_t size, Access access = Access::kStreamed);

template <class T>
absl::StatusOr<Buffer> AllocateFor(size_t count,
                                   Access access = Access::kStreamed) {
  size_t size = 0;
  return Allocate(
      __builtin_mul_overflow(count, sizeof(T), &size) ? SIZE_MAX : size,
      access);
}

absl::StatusOr<Buffer> CopyOf(std::span<const std::byte> bytes);

// The most that one result takes in the process that asks for it. That leaves
// room for working memory, which can be nearly as large.
inline uint64_t LargestResult() { return MemoryLimit() / 3; }

// The pointer may be invalid.
inline void Prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_MEMORY_H_
