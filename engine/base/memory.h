// Where bytes come from. Everything large is aligned to, and asks for, huge
// pages: a random read of a big graph otherwise misses the TLB as well as the
// cache.

#ifndef AETHERGRAPH_ENGINE_BASE_MEMORY_H_
#define AETHERGRAPH_ENGINE_BASE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/base/descriptor.h"

namespace aethergraph {

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kHugePage = size_t{2} << 20;
// Allocate gives anything larger a mapping of its own.
inline constexpr size_t kLargestHeapBlock = size_t{256} << 10;

constexpr size_t RoundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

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

// Like Allocate, but not counted against the system's commit limit: for a
// region of which little may ever be used.
absl::StatusOr<Buffer> Reserve(size_t size);

// A whole file, read-only, in constant time.
absl::StatusOr<Buffer> MapFile(const std::filesystem::path& path);

// Memory that another process can map through the descriptor. Its size is
// sealed, so that neither side can make the other fault by shrinking it.
absl::StatusOr<Descriptor> CreateSharedMemory(size_t size);
absl::StatusOr<Buffer> MapSharedMemory(const Descriptor& memory);

// Gives the whole pages inside `bytes` back to the system, in every process
// that shares them. `bytes` lies in a Reserve or MapSharedMemory buffer.
void Discard(std::span<std::byte> bytes);

// Small pages suit a Reserve buffer of which only scattered parts are used.
enum class PageSize : uint8_t { kSmall, kHuge };
void SetPageSize(std::span<std::byte> bytes, PageSize size);

// Physical memory, or less if the process is in a container with a limit.
uint64_t MemoryLimit();

// The most that one result takes in the process that asks for it. That leaves
// room for working memory, which can be nearly as large.
inline uint64_t LargestResult() { return MemoryLimit() / 3; }

// The pointer may be invalid.
inline void Prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_MEMORY_H_
