#include "server/address_space.h"

#include <sys/resource.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/os/mapping.h"

namespace aethergraph {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

// Returns RLIM_INFINITY, which is the largest value, if there is no limit.
uint64_t AddressSpaceLimit() {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

uint64_t UnusedAddressSpace() {
  const uint64_t limit = AddressSpaceLimit();
  if (limit == RLIM_INFINITY) return limit;
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return limit - std::min<uint64_t>(limit, pages * PageBytes());
}

}  // namespace

void TuneAllocator() {
#ifdef __GLIBC__
  // Left to itself, the allocator raises these thresholds as it meets large
  // blocks, until each thread's heap may keep 64 MiB that even malloc_trim does
  // not free.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
  // By default there are up to eight arenas for each core. Threads come and go
  // among them, and each in time keeps its own holes and untrimmed end.
  const uint64_t arenas =
      std::min<uint64_t>(2 * sysconf(_SC_NPROCESSORS_ONLN),
                         AddressSpaceLimit() / 16 / (64 * kMiB));
  mallopt(M_ARENA_MAX, std::max(1, static_cast<int>(arenas)));
#endif
}

void TrimAllocator() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

size_t DefaultPoolBytes() {
  return std::clamp<uint64_t>(UnusedAddressSpace() / 16 / kMiB * kMiB, kMiB,
                              kDefaultPoolBytes);
}

absl::Status CheckRoomForPool(size_t bytes) {
  const uint64_t kept =
      std::clamp(AddressSpaceLimit() / 4, 384 * kMiB, 1024 * kMiB);
  const uint64_t unused = UnusedAddressSpace();
  if (unused >= kept && unused - kept >= bytes) return absl::OkStatus();
  return OverLimit("the daemon's limit on address space (ulimit -v) leaves ",
                   unused / kMiB, " MiB, too little for a pool of ",
                   bytes / kMiB, " MiB and ", kept / kMiB,
                   " MiB for threads and requests");
}

}  // namespace aethergraph
