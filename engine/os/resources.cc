#include "engine/os/resources.h"

#include <fcntl.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "engine/os/cgroup.h"
#include "engine/os/mapping.h"

namespace aethergraph {
namespace {

// The files are read only once, because some requests ask for the limits.
const CgroupLimits& OwnLimits() {
  static const CgroupLimits limits = ReadCgroupLimits();
  return limits;
}

constinit std::atomic<uint64_t> lowered_limit = UINT64_MAX;

}  // namespace

uint64_t MemoryLimit() {
  static const uint64_t physical = sysconf(_SC_PHYS_PAGES) * PageBytes();
  return std::min({physical, OwnLimits().memory_bytes, lowered_limit.load()});
}

void LowerMemoryLimit(uint64_t bytes) { lowered_limit = bytes; }

uint64_t MemoryInUse() {
#ifdef __APPLE__
  rusage_info_v0 usage = {};
  proc_pid_rusage(getpid(), RUSAGE_INFO_V0,
                  reinterpret_cast<rusage_info_t*>(&usage));
  return usage.ri_phys_footprint;
#else
  // This allocates nothing, since it matters most when memory is short.
  std::array<char, 16384> text = {};
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const ssize_t size = read(file, text.data(), text.size() - 1);
  close(file);
  uint64_t kibibytes = 0;
  for (const char* name : {"RssAnon:", "RssShmem:"}) {
    const char* const line = std::strstr(text.data(), name);
    if (size <= 0 || line == nullptr) continue;
    kibibytes += std::strtoull(line + std::strlen(name), nullptr, 10);
  }
  return kibibytes << 10;
#endif
}

int AvailableCores() {
  return static_cast<int>(
      std::min<uint64_t>(AllowedCores().size(), OwnLimits().cores));
}

}  // namespace aethergraph
