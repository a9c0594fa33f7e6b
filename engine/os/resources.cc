#include "engine/os/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace aethergraph {

uint64_t MemoryLimit() {
  uint64_t limit = 0;
  // A container sees its own control group at the root. "max" means no limit.
  const bool limited = !!(std::ifstream("/sys/fs/cgroup/memory.max") >> limit);
  const uint64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return limited ? std::min(limit, physical) : physical;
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

int AvailableCores() { return static_cast<int>(AllowedCores().size()); }

}  // namespace aethergraph
