// Choosing a card in a made-up sysfs, and giving it up after an error.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rdma/path_switch.h"
#include "rdma/topology.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

namespace fs = std::filesystem;

// Two switches below the first socket's host bridge, each on a root port.
constexpr char kSwitchA[] = "pci0000:00/0000:00:01.0/0000:01:00.0";
constexpr char kSwitchB[] = "pci0000:00/0000:00:02.0/0000:11:00.0";

class TopologyTest : public testing::Test {
 protected:
  TopologyTest() { fs::create_directories(sysfs_ / "bus/pci/devices"); }

  // `place` is the device's directory below /sys/devices.
  fs::path AddDevice(const std::string& place, int numa_node,
                     const char* vendor, const char* pci_class) {
    fs::path directory = sysfs_ / "devices" / place;
    fs::create_directories(directory);
    WriteBytes(directory / "numa_node", absl::StrCat(numa_node, "\n"));
    WriteBytes(directory / "vendor", absl::StrCat(vendor, "\n"));
    WriteBytes(directory / "class", absl::StrCat(pci_class, "\n"));
    fs::create_directory_symlink(
        "../../../devices/" + place,
        sysfs_ / "bus/pci/devices" / directory.filename());
    return directory;
  }

  void AddGpu(const std::string& place, int numa_node = 0) {
    AddDevice(place, numa_node, "0x10de", "0x030200");
  }

  void AddCard(const std::string& name, const std::string& place,
               int numa_node = 0, int gigabits = 200) {
    const fs::path directory = sysfs_ / "class/infiniband" / name;
    fs::create_directories(directory / "ports/1");
    WriteBytes(directory / "ports/1/rate",
               absl::StrCat(gigabits, " Gb/sec (4X HDR)\n"));
    fs::create_directory_symlink(
        AddDevice(place, numa_node, "0x15b3", "0x020700"),
        directory / "device");
    cards_.push_back({name});
  }

  // The paths by the chosen card, such as "near direct, near". It checks that
  // each of the other cards follows.
  std::string Plan(std::string_view gpu, PathOptions options = {}) const {
    options.sysfs = sysfs_.path();
    std::vector<ReadPath> paths = PlanPaths(cards_, gpu, options);
    for (size_t card = cards_.size(); card-- > 0;) {
      if (card == paths.front().card) continue;
      EXPECT_EQ(paths.back(), (ReadPath{card, false}));
      paths.pop_back();
    }
    return absl::StrJoin(paths, ", ", [&](std::string* text, ReadPath path) {
      absl::StrAppend(text, cards_[path.card].name,
                      path.gpu_direct ? " direct" : "");
    });
  }

  static std::string Below(const char* bridge, const char* rest) {
    return absl::StrCat(bridge, "/", rest);
  }

  const TempDir sysfs_;
  std::vector<CardPort> cards_;
};

TEST_F(TopologyTest, TheNearestCardWinsAndOnlyASwitchAllowsGpuDirect) {
  const char* const gpu = "0000:0A:00.0";  // CUDA spells it in upper case.
  const std::string inner = Below(kSwitchA, "0000:02:00.0/0000:08:00.0");
  AddGpu(inner + "/0000:09:00.0/0000:0a:00.0");
  AddCard("far", "pci0000:80/0000:80:01.0/0000:81:00.0", 1, 400);
  EXPECT_EQ(Plan(gpu), "far");
  AddCard("socket", "pci0000:40/0000:40:01.0/0000:41:00.0");
  EXPECT_EQ(Plan(gpu), "socket");
  AddCard("bridge", Below(kSwitchB, "0000:12:00.0/0000:13:00.0"));
  EXPECT_EQ(Plan(gpu), "bridge");
  EXPECT_EQ(Plan(gpu, {true}), "bridge direct, bridge");
  AddCard("outer", Below(kSwitchA, "0000:02:01.0/0000:04:00.0"));
  EXPECT_EQ(Plan(gpu), "outer direct, outer");
  AddCard("inner", inner + "/0000:09:01.0/0000:0b:00.0");
  EXPECT_EQ(Plan(gpu), "inner direct, inner");
  EXPECT_EQ(Plan(gpu, {false}), "inner");
}

TEST_F(TopologyTest, GpusOfOneSwitchTakeItsCardsInTurn) {
  AddCard("a0", Below(kSwitchA, "0000:02:00.0/0000:03:00.0"));
  AddCard("a1", Below(kSwitchA, "0000:02:01.0/0000:04:00.0"));
  AddCard("b0", Below(kSwitchB, "0000:12:00.0/0000:13:00.0"));
  AddCard("b1", Below(kSwitchB, "0000:12:01.0/0000:14:00.0"));
  AddGpu(Below(kSwitchA, "0000:02:02.0/0000:05:00.0"));
  AddDevice(Below(kSwitchA, "0000:02:02.0/0000:05:00.1"), 0, "0x10de",
            "0x040300");  // That GPU's audio.
  AddGpu(Below(kSwitchA, "0000:02:03.0/0000:06:00.0"));
  AddGpu(Below(kSwitchA, "0000:02:04.0/0000:07:00.0"));
  AddGpu(Below(kSwitchB, "0000:12:02.0/0000:15:00.0"));
  AddGpu(Below(kSwitchB, "0000:12:03.0/0000:16:00.0"));
  EXPECT_EQ(Plan("0000:05:00.0"), "a0 direct, a0");
  EXPECT_EQ(Plan("0000:06:00.0"), "a1 direct, a1");
  EXPECT_EQ(Plan("0000:07:00.0"), "a0 direct, a0");
  EXPECT_EQ(Plan("0000:15:00.0"), "b0 direct, b0");
  EXPECT_EQ(Plan("0000:16:00.0"), "b1 direct, b1");
}

TEST_F(TopologyTest, ForTheHostRanksTakeTheFastestCardsInTurn) {
  AddCard("slow", "pci0000:00/0000:00:03.0/0000:21:00.0", 0, 25);
  AddCard("a", Below(kSwitchA, "0000:02:00.0/0000:03:00.0"));
  AddCard("b", Below(kSwitchB, "0000:12:00.0/0000:13:00.0"));
  EXPECT_EQ(Plan("", {true, 0}), "a");
  EXPECT_EQ(Plan("", {.local_rank = 1}), "b");
  EXPECT_EQ(Plan("", {.local_rank = 2}), "a");
}

TEST_F(TopologyTest, AFlatOrUnknownTreeGetsNoGpuDirect) {
  cards_ = {{"rxe1"}, {"rxe0"}};
  EXPECT_EQ(Plan("0000:00:04.0"), "rxe0");
  EXPECT_EQ(Plan("0000:00:04.0", {.local_rank = 1}), "rxe1");
  // As many virtual machines show their devices.
  AddGpu("pci0000:00/0000:00:04.0", -1);
  AddCard("flat", "pci0000:00/0000:00:05.0", -1);
  EXPECT_EQ(Plan("0000:00:04.0"), "flat");
}

class PathSwitchTest : public testing::Test {
 protected:
  // Returns the cards that one use tried, in order.
  std::vector<size_t> Use(bool is_fault_of_path = true) {
    std::vector<size_t> tried;
    status_ = paths_.Use(
        [&](ReadPath path) {
          tried.push_back(path.card);
          return errors_[path.card];
        },
        [&](const absl::Status&) { return is_fault_of_path; });
    return tried;
  }

  PathSwitch paths_{{{0, true}, {1, false}, {2, false}}};
  std::map<size_t, absl::Status> errors_;
  absl::Status status_;
};

TEST_F(PathSwitchTest, APathThatFailsIsLeftUntilAReset) {
  EXPECT_THAT(Use(), ElementsAre(0));
  errors_[0] = absl::DataLossError("lost");
  EXPECT_THAT(Use(), ElementsAre(0, 1));
  EXPECT_OK(status_);
  EXPECT_EQ(paths_.state().reason, "lost");
  errors_.clear();
  EXPECT_THAT(Use(), ElementsAre(1));
  paths_.Reset();
  EXPECT_THAT(Use(), ElementsAre(0));
}

TEST_F(PathSwitchTest, AnErrorOfTheDaemonChangesNothing) {
  errors_[0] = absl::UnavailableError("restarted");
  EXPECT_THAT(Use(false), ElementsAre(0));
  EXPECT_EQ(status_, errors_[0]);
  EXPECT_TRUE(paths_.state().path.gpu_direct);
}

TEST_F(PathSwitchTest, AfterAllHaveFailedTheBestIsNext) {
  errors_[0] = errors_[2] = absl::UnavailableError("no answer");
  errors_[1] = absl::DataLossError("lost");
  EXPECT_THAT(Use(), ElementsAre(0, 0, 1, 2, 2));
  EXPECT_EQ(status_, errors_[2]);
  errors_.clear();
  EXPECT_THAT(Use(), ElementsAre(0));
  EXPECT_EQ(paths_.state().reason, "");
}

TEST_F(PathSwitchTest, TwoUsesThatFailAtOnceGiveUpOnePath) {
  errors_[0] = absl::DataLossError("lost");
  EXPECT_OK(paths_.Use(
      [&](ReadPath path) {
        if (path.card == 0) Use();
        return errors_[path.card];
      },
      [](const absl::Status&) { return true; }));
  EXPECT_EQ(paths_.state().path.card, 1);
}

}  // namespace
}  // namespace aethergraph
