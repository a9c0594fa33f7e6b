// Chooses a client's card, and whether that card writes straight to a GPU
// (GPUDirect RDMA), from the PCI tree in sysfs. It opens no device.
//
// A card can write to a GPU at full speed if both are below one PCIe switch.
// Through a processor's root complex, such writes are slow on some machines and
// are dropped on others, so there the card writes to pinned host memory.

#ifndef AETHERGRAPH_RDMA_TOPOLOGY_H_
#define AETHERGRAPH_RDMA_TOPOLOGY_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace aethergraph {

// A usable card, such as "mlx5_0", and its active port.
struct CardPort {
  std::string name;
  uint32_t port = 1;
};

// One way for slots to reach the host or a GPU.
struct ReadPath {
  size_t card = 0;  // An index into the list of usable cards.
  bool gpu_direct = false;

  bool operator==(const ReadPath&) const = default;
};

struct PathOptions {
  // Whether to try GPUDirect. If it is unset, the topology decides.
  std::optional<bool> gpu_direct = std::nullopt;
  // This process's number among the trainers on its host.
  size_t local_rank = 0;
  std::filesystem::path sysfs = "/sys";
};

// Returns the paths to try, best first: the chosen card with GPUDirect, if that
// applies; the chosen card without it; and then the other cards, in order.
// `cards` must not be empty. `gpu` is a PCI address, such as "0000:3B:00.0", or
// empty for the host.
//
// The chosen card is the nearest to the GPU, and of those the fastest. GPUs
// that have the same best cards take them in turn, in the order of their PCI
// addresses. For the host, ranks take the fastest cards in turn.
std::vector<ReadPath> PlanPaths(std::span<const CardPort> cards,
                                std::string_view gpu,
                                const PathOptions& options);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_TOPOLOGY_H_
