#include "rdma/topology.h"

#include <algorithm>
#include <compare>
#include <fstream>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace aethergraph {
namespace {

namespace fs = std::filesystem;

// Returns the first value in a file, or `otherwise` if there is none.
template <class T>
T ReadValue(const fs::path& file, const T& otherwise) {
  T value;
  return std::ifstream(file) >> value ? value : otherwise;
}

// Where a device is in the PCI tree. For example,
// /sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0 has the host bridge
// /sys/devices/pci0000:00, and two steps below it.
struct Place {
  fs::path host_bridge;  // Empty for a device that is not on PCI.
  std::vector<std::string> steps;
  int numa_node = -1;
};

// `link` is a symbolic link to the device's directory, and may be absent.
Place Locate(const fs::path& link) {
  std::error_code absent;
  Place place = {.host_bridge = {},
                 .steps = {},
                 .numa_node = ReadValue(link / "numa_node", -1)};
  fs::path walked;
  for (const fs::path& step : fs::canonical(link, absent)) {
    walked /= step;
    if (step.native().starts_with("pci") && step.native().contains(':')) {
      place.host_bridge = walked;
      place.steps.clear();
    } else {
      place.steps.push_back(step);
    }
  }
  return place;
}

// How near two devices are. Greater is nearer.
struct Nearness {
  // The bridges that both are below. Two devices can share even one, which is
  // a root port, only if a switch hangs from it.
  ptrdiff_t shared_bridges = 0;
  bool same_host_bridge = false;
  bool same_numa_node = false;

  auto operator<=>(const Nearness&) const = default;
};

Nearness Between(const Place& a, const Place& b) {
  Nearness nearness = {
      .same_host_bridge =
          !a.host_bridge.empty() && a.host_bridge == b.host_bridge,
      .same_numa_node = a.numa_node >= 0 && a.numa_node == b.numa_node};
  if (nearness.same_host_bridge) {
    nearness.shared_bridges =
        std::ranges::mismatch(a.steps, b.steps).in1 - a.steps.begin();
  }
  return nearness;
}

struct PlacedCard {
  Place place;
  double gigabits = 0;  // The port's rate a second, or 0 if it is not known.
};

// Returns the indexes of the cards that are best for a device at `place`.
std::vector<size_t> BestCards(std::span<const PlacedCard> cards,
                              const Place& place) {
  const auto merit = [&](const PlacedCard& card) {
    return std::pair(Between(card.place, place), card.gigabits);
  };
  const auto highest = merit(*std::ranges::max_element(cards, {}, merit));
  std::vector<size_t> best;
  for (size_t i = 0; i < cards.size(); ++i) {
    if (merit(cards[i]) == highest) best.push_back(i);
  }
  return best;
}

bool IsNvidiaGpu(const fs::path& device) {
  // Class 0x03 is display controllers, which leaves out audio and NVSwitch.
  return ReadValue<std::string>(device / "vendor", "") == "0x10de" &&
         ReadValue<std::string>(device / "class", "").starts_with("0x03");
}

// Counts the GPUs before `gpu` that have the same best cards. It goes by sysfs
// because CUDA_VISIBLE_DEVICES may show each rank only its own GPU, as number
// 0.
size_t TurnOf(const fs::path& gpu, std::span<const PlacedCard> cards) {
  const std::vector<size_t> best = BestCards(cards, Locate(gpu));
  std::error_code absent;
  return std::ranges::count_if(
      fs::directory_iterator(gpu.parent_path(), absent),
      [&](const fs::path& other) {
        return other < gpu && IsNvidiaGpu(other) &&
               BestCards(cards, Locate(other)) == best;
      });
}

}  // namespace

std::vector<ReadPath> PlanPaths(std::span<const CardPort> cards,
                                std::string_view gpu,
                                const PathOptions& options) {
  std::vector<PlacedCard> placed;
  for (const CardPort& card : cards) {
    const fs::path directory = options.sysfs / "class/infiniband" / card.name;
    placed.push_back(
        {Locate(directory / "device"),
         ReadValue(directory / absl::StrCat("ports/", card.port, "/rate"),
                   0.0)});
  }
  const fs::path link =
      options.sysfs / "bus/pci/devices" / absl::AsciiStrToLower(gpu);
  const Place place = gpu.empty() ? Place() : Locate(link);
  std::vector<size_t> best = BestCards(placed, place);
  // The order of `cards` may differ between processes, but names do not.
  std::ranges::sort(best, {}, [&](size_t i) { return cards[i].name; });
  const size_t turn =
      place.host_bridge.empty() ? options.local_rank : TurnOf(link, placed);
  const size_t chosen = best[turn % best.size()];

  std::vector<ReadPath> paths;
  const bool one_switch =
      Between(placed[chosen].place, place).shared_bridges > 0;
  if (!gpu.empty() && options.gpu_direct.value_or(one_switch)) {
    paths.push_back({chosen, true});
  }
  paths.push_back({chosen, false});
  // The chosen card may be on a fabric that does not reach the daemon.
  for (size_t other = 0; other < cards.size(); ++other) {
    if (other != chosen) paths.push_back({other, false});
  }
  return paths;
}

}  // namespace aethergraph
