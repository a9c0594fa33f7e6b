// Reads the limits that control groups put on this process. Containers, systemd
// and Slurm all set theirs this way, often on an ancestor of the process's own
// group. Both cgroup v1 and v2 are read.

#ifndef AETHERGRAPH_ENGINE_OS_CGROUP_H_
#define AETHERGRAPH_ENGINE_OS_CGROUP_H_

#include <cstdint>
#include <filesystem>
#include <limits>

namespace aethergraph {

// The tightest limits of a process's control groups and all their ancestors. A
// field has its largest value if there is no such limit.
struct CgroupLimits {
  uint64_t memory_bytes = std::numeric_limits<uint64_t>::max();
  // The CPU quota, rounded up. For example, 150 ms in each 100 ms is 2 cores.
  uint64_t cores = std::numeric_limits<uint64_t>::max();
};

// Reads /proc/self and the cgroup file systems. A file that is missing or
// cannot be parsed sets no limit. Tests pass a made-up tree as `root`.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_CGROUP_H_
