#ifndef AETHERGRAPH_RDMA_DEVICE_H_
#define AETHERGRAPH_RDMA_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/descriptor.h"
#include "rdma/verbs.h"

namespace aethergraph {

// How the fabric should treat the packets that one end sends. The rows are in
// the daemon's packets, and the requests in the client's.
struct PacketPriority {
  int traffic_class = 0;  // On RoCE v2, four times the DSCP, plus the ECN bits.
  int service_level = 0;

  // Returns an error if a value does not fit its field of a packet.
  absl::Status Check() const;
};

// Which card and port to use. Device::Open chooses whatever is left unset.
struct DeviceOptions {
  std::string name = "auto";  // "auto" is the first card that is usable.
  std::optional<int> port = std::nullopt;
  std::optional<int> gid_index = std::nullopt;
  std::optional<int> mtu = std::nullopt;  // In bytes.
  PacketPriority priority = {};
  // Whether the card may reorder its PCIe accesses to registered memory. That
  // is safe, since a slot's check assumes no order, and a completion still
  // follows the data.
  bool relaxed_ordering = true;
};

// Ranks a GID (an address of a port) by how likely its packets are to be
// routed. Higher is better: RoCE v2 over IPv4, over global IPv6, over
// link-local IPv6, and then all others.
int GidPreference(const ibv_gid_entry& entry);

// One port of an InfiniBand or RoCE card, and a protection domain. Thread-safe.
// It must outlive the registrations and queue pairs that are made from it.
class Device {
 public:
  using Registration = Verbs::Owned<ibv_mr>;

  static absl::StatusOr<std::unique_ptr<Device>> Open(
      const DeviceOptions& options);
  // Opens each card that is usable with `options`, up to `most` of them, in the
  // system's order. Returns an error if there is none.
  static absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenAll(
      const DeviceOptions& options, size_t most = SIZE_MAX);

  // Pins `memory` and lets the card use it, until the result is destroyed.
  // IBV_ACCESS_LOCAL_WRITE is always added to `access`: without it, some
  // kernels pin a copy-on-write page, and the card misses the process's later
  // writes.
  absl::StatusOr<Registration> Register(std::span<std::byte> memory,
                                        int access = 0) const;
  // Registers memory on a GPU, which `dma_buf` exports.
  absl::StatusOr<Registration> Register(std::span<std::byte> memory,
                                        const Descriptor& dma_buf) const;

  const char* name() const { return context_->device->name; }
  PacketPriority priority() const { return priority_; }
  const Verbs& verbs() const { return verbs_; }
  ibv_pd* domain() const { return domain_.get(); }
  const ibv_device_attr& limits() const { return limits_; }
  const ibv_port_attr& port() const { return port_; }
  // The chosen GID. The entry also has the port's number.
  const ibv_gid_entry& gid() const { return gid_; }
  ibv_mtu mtu() const { return mtu_; }
  bool ethernet() const { return port_.link_layer == IBV_LINK_LAYER_ETHERNET; }

  // Describes the card, port, GID and MTU, for logs and errors.
  std::string ToString() const;

 private:
  explicit Device(const Verbs& verbs);

  absl::Status Configure(ibv_device* device, const DeviceOptions& options);
  absl::StatusOr<int> ChoosePort(std::optional<int> wanted);
  absl::Status ChooseGid(int port, std::optional<int> wanted);
  absl::Status ChooseMtu(std::optional<int> wanted);

  const Verbs& verbs_;
  Verbs::Owned<ibv_context> context_;
  Verbs::Owned<ibv_pd> domain_;
  ibv_device_attr limits_ = {};
  ibv_port_attr port_ = {.max_mtu = IBV_MTU_256, .active_mtu = IBV_MTU_256};
  ibv_gid_entry gid_ = {};
  ibv_mtu mtu_ = IBV_MTU_256;
  PacketPriority priority_;
  int access_ = IBV_ACCESS_LOCAL_WRITE;  // Every registration has these flags.
};

constexpr int BytesOf(ibv_mtu mtu) { return 128 << mtu; }

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_DEVICE_H_
