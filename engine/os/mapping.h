// Memory mappings. Each is aligned to a huge page and asks the kernel for huge
// pages, because a random read of a big graph otherwise misses the TLB as well
// as the cache.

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

// The size of an ordinary page, which on Arm may be as much as 64 KiB.
size_t PageBytes();

constexpr size_t RoundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// Maps zeroed memory that is private to this process.
absl::StatusOr<Buffer> MapMemory(size_t size);

// How the name of a file of MapTemporaryFile starts, for the moment in which it
// has one.
inline constexpr char kTemporaryFilePrefix[] = "aeth-spill-";

// Maps zeroed memory that is backed by an unlinked file in `directory`, so that
// the kernel can page it out. The disk space is allocated at once.
absl::StatusOr<Buffer> MapTemporaryFile(const std::filesystem::path& directory,
                                        size_t size);

// Like MapMemory, but the memory does not count against the system's commit
// limit. Use it for a large region of which little may ever be touched.
absl::StatusOr<Buffer> Reserve(size_t size);

// Maps a whole file read-only, without reading any of it.
absl::StatusOr<Buffer> MapFile(const std::filesystem::path& path);

// Creates memory that another process can map, given the descriptor. Its size
// is sealed, so that neither side can make the other fault by shrinking it.
absl::StatusOr<Descriptor> CreateSharedMemory(size_t size);
// Maps memory from CreateSharedMemory. Fails if it could still be shrunk.
absl::StatusOr<Buffer> MapSharedMemory(const Descriptor& memory);

// Gives the whole pages inside `bytes` back to the system. They then read as
// zeros. `bytes` must lie in a buffer from Reserve or MapSharedMemory, and no
// process may use them again.
void Discard(std::span<std::byte> bytes);

// If `bytes` lie in a mapped file, takes their pages out of the process's
// memory, along with some before them. They stay in the page cache, and come
// back when they are read. Any other buffer is left as it is.
void ReleasePages(const Buffer& bytes);

// SetPageSize advises the kernel which pages to use for `bytes`. Small pages
// save memory in a buffer from Reserve of which only scattered parts are used.
enum class PageSize : uint8_t { kSmall, kHuge };
void SetPageSize(std::span<std::byte> bytes, PageSize size);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_MAPPING_H_
