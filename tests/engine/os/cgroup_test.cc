#include "engine/os/cgroup.h"

#include <filesystem>
#include <map>
#include <string>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

using ::testing::FieldsAre;

constexpr uint64_t kNone = UINT64_MAX;
constexpr char kV2Mount[] =
    "25 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

CgroupLimits LimitsOf(const std::string& mounts, const std::string& groups,
                      std::map<std::string, std::string> files) {
  files["proc/self/mountinfo"] = mounts;
  files["proc/self/cgroup"] = groups;
  const TempDir root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    WriteBytes(root / name, text);
  }
  return ReadCgroupLimits(root.path());
}

TEST(CgroupTest, TheTightestAncestorCountsInV2) {
  EXPECT_THAT(LimitsOf(kV2Mount, "0::/a.slice/b:c.service/task\n",
                       {{"cg/a.slice/memory.max", "3000\n"},
                        {"cg/a.slice/cpu.max", "800000 100000\n"},
                        {"cg/a.slice/b:c.service/memory.max", "5000\n"},
                        {"cg/a.slice/b:c.service/cpu.max", "250000 100000\n"},
                        {"cg/a.slice/b:c.service/task/memory.max", "max\n"},
                        {"cg/a.slice/b:c.service/task/cpu.max", "max 100000\n"},
                        {"cg/a.slice/sibling/memory.max", "1\n"}}),
              FieldsAre(3000, 3));
}

TEST(CgroupTest, AContainerSeesItsOwnGroupAsTheRoot) {
  EXPECT_THAT(
      LimitsOf(kV2Mount, "0::/\n",
               {{"cg/memory.max", "7\n"}, {"cg/cpu.max", "1000 100000\n"}}),
      FieldsAre(7, 1));
}

TEST(CgroupTest, EachControllerHasItsOwnGroupInV1) {
  EXPECT_THAT(
      LimitsOf("1 0 0:1 / /cg/mem rw - cgroup cgroup rw,memory\n"
               "2 0 0:2 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
               "3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n",
               "4:memory:/slurm/job/step\n3:cpu,cpuacct:/other\n0::/\n",
               {{"cg/mem/memory.limit_in_bytes", "9223372036854771712\n"},
                {"cg/mem/slurm/job/memory.limit_in_bytes", "4096\n"},
                {"cg/mem/other/memory.limit_in_bytes", "1\n"},
                {"cg/cpu/cpu.cfs_quota_us", "-1\n"},
                {"cg/cpu/cpu.cfs_period_us", "100000\n"},
                {"cg/cpu/other/cpu.cfs_quota_us", "100000\n"},
                {"cg/cpu/other/cpu.cfs_period_us", "50000\n"}}),
      FieldsAre(4096, 2));
}

TEST(CgroupTest, AMountMayShowOnlyASubtree) {
  const std::string mount =
      "1 0 0:1 /docker/1f /my\\040groups rw - cgroup cgroup rw,memory\n";
  const std::map<std::string, std::string> files = {
      {"my groups/memory.limit_in_bytes", "900\n"},
      {"my groups/inner/memory.limit_in_bytes", "800\n"}};
  EXPECT_EQ(LimitsOf(mount, "4:memory:/docker/1f\n", files).memory_bytes, 900);
  EXPECT_EQ(LimitsOf(mount, "4:memory:/docker/1f/inner\n", files).memory_bytes,
            800);
  EXPECT_EQ(LimitsOf(mount, "4:memory:/docker/1f2\n", files).memory_bytes,
            kNone);
}

TEST(CgroupTest, MissingOrDamagedFilesSetNoLimit) {
  EXPECT_THAT(ReadCgroupLimits(TempDir().path()), FieldsAre(kNone, kNone));
  EXPECT_THAT(LimitsOf(std::string("short line\n") + kV2Mount, "junk\n0::/a\n",
                       {{"cg/memory.max", ""},
                        {"cg/cpu.max", "5 0\n"},
                        {"cg/a/memory.max", "lots\n"},
                        {"cg/a/cpu.max", "5\n"}}),
              FieldsAre(kNone, kNone));
}

}  // namespace
}  // namespace aethergraph
