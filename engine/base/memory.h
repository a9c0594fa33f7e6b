// Where bytes come from. Everything large is aligned to, and asks for, huge
// pages: a random read of a big graph otherwise misses the TLB as well as the
// cache.

#ifndef AETHERGRAPH_ENGINE_BASE_MEMORY_H_
#define AETHERGRAPH_ENGINE_BASE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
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

// Zeroed memory, aligned to a cache line. Pages cost nothing until touched.
absl::StatusOr<Buffer> Allocate(size_t size);

template <class T>
absl::StatusOr<Buffer> AllocateFor(size_t count) {
  size_t size = 0;
  return Allocate(__builtin_mul_overflow(count, sizeof(T), &size) ? SIZE_MAX
                                                                  : size);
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

uint64_t PhysicalMemory();

// The pointer may be invalid.
inline void Prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_MEMORY_H_
