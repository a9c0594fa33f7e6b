// Memory mappings. Each is aligned to, and asks for, huge pages: a random read
// of a big graph otherwise misses the TLB as well as the cache.

#ifndef AETHERGRAPH_ENGINE_OS_MAPPING_H_
#define AETHERGRAPH_ENGINE_OS_MAPPING_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/os/descriptor.h"

namespace aethergraph {

inline constexpr size_t kHugePage = size_t{2} << 20;

constexpr size_t RoundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// Zeroed memory that is private to this process.
absl::StatusOr<Buffer> MapMemory(size_t size);

// Zeroed memory that is backed by a nameless file in `directory`, so that the
// kernel can page it out. The disk space is allocated at once.
absl::StatusOr<Buffer> MapTemporaryFile(const std::filesystem::path& directory,
                                        size_t size);

// Like MapMemory, but not counted against the system's commit limit: for a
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

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_MAPPING_H_
