#include "engine/os/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "engine/os/cgroup.h"

namespace aethergraph {
namespace {

// The files are read only once, because some requests ask for the limits.
const CgroupLimits& OwnLimits() {
  static const CgroupLimits limits = ReadCgroupLimits();
  return limits;
}

}  // namespace

uint64_t MemoryLimit() {
  static const uint64_t physical =
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, OwnLimits().memory_bytes);
}

std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {0};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

int AvailableCores() {
  return static_cast<int>(
      std::min<uint64_t>(AllowedCores().size(), OwnLimits().cores));
}

}  // namespace aethergraph
