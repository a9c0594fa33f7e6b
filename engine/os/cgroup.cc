#include "engine/os/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace aethergraph {
namespace {

namespace fs = std::filesystem;

// A mounted cgroup file system.
struct Mount {
  fs::path top_group;  // The group that appears at `directory`.
  fs::path directory;
  bool is_v2 = false;
  std::vector<std::string> options;  // In v1, these include the controllers.
};

// mountinfo writes a space in a path as "\040".
fs::path Unescape(std::string_view field) {
  std::string text;
  return absl::CUnescape(field, &text) ? text : field;
}

// A line of mountinfo looks like this, with any number of tags before the dash:
//   40 36 0:36 /docker/1f /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
std::vector<Mount> ReadMounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup" && type != "cgroup2") continue;
    mounts.push_back({Unescape(fields[3]),
                      root / Unescape(fields[4]).relative_path(),
                      type == "cgroup2", absl::StrSplit(fields.back(), ',')});
  }
  return mounts;
}

std::vector<std::string> ReadWords(const fs::path& path) {
  std::vector<std::string> words;
  std::ifstream file(path);
  for (std::string word; file >> word;) words.push_back(word);
  return words;
}

// Returns the word at `index` as a number. The result is 0 if there is no such
// word, and for "max" and "-1", by which v2 and v1 say that there is no limit.
uint64_t NumberAt(const std::vector<std::string>& words, size_t index) {
  uint64_t number = 0;
  return index < words.size() && absl::SimpleAtoi(words[index], &number)
             ? number
             : 0;
}

// Lowers `limits` to those that the group in `directory` sets.
void ApplyGroup(const fs::path& directory, bool is_v2, CgroupLimits& limits) {
  const auto limit_memory = [&](uint64_t bytes) {
    if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  };
  const auto limit_cores = [&](uint64_t quota, uint64_t period) {
    if (quota == 0 || period == 0) return;
    limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
  };
  if (is_v2) {
    limit_memory(NumberAt(ReadWords(directory / "memory.max"), 0));
    const std::vector<std::string> cpu = ReadWords(directory / "cpu.max");
    limit_cores(NumberAt(cpu, 0), NumberAt(cpu, 1));
  } else {
    limit_memory(NumberAt(ReadWords(directory / "memory.limit_in_bytes"), 0));
    limit_cores(NumberAt(ReadWords(directory / "cpu.cfs_quota_us"), 0),
                NumberAt(ReadWords(directory / "cpu.cfs_period_us"), 0));
  }
}

// Applies `group` and those of its ancestors that `mount` shows.
void ApplyAncestry(const Mount& mount, const fs::path& group,
                   CgroupLimits& limits) {
  const fs::path below_top = group.lexically_relative(mount.top_group);
  if (below_top.empty() || *below_top.begin() == "..") return;
  fs::path directory = mount.directory;
  ApplyGroup(directory, mount.is_v2, limits);
  for (const fs::path& name : below_top) {
    ApplyGroup(directory /= name, mount.is_v2, limits);
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& root) {
  const std::vector<Mount> mounts = ReadMounts(root);
  CgroupLimits limits;
  // Each line is ID:CONTROLLERS:GROUP. The line for v2 names no controller.
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::string_view controller =
        fields[1].substr(0, fields[1].find(','));
    for (const Mount& mount : mounts) {
      if (mount.is_v2 ? controller.empty()
                      : std::ranges::contains(mount.options, controller)) {
        ApplyAncestry(mount, fields[2], limits);
      }
    }
  }
  return limits;
}

}  // namespace aethergraph
