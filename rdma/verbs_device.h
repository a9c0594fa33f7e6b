#ifndef AETHERGRAPH_RDMA_VERBS_DEVICE_H_
#define AETHERGRAPH_RDMA_VERBS_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "rdma/device.h"
#include "rdma/verbs.h"

namespace aethergraph {

// Ranks a GID (an address of a port) by how likely its packets are to be
// routed. Higher is better: RoCE v2 over IPv4, over global IPv6, over
// link-local IPv6, and then all others.
int GidPreference(const ibv_gid_entry& entry);

// A Device by way of libibverbs.
class VerbsDevice final : public Device {
 public:
  explicit VerbsDevice(const Verbs& verbs);
  absl::Status Configure(ibv_device* device, const DeviceOptions& options);

  absl::StatusOr<Registration> Register(std::span<std::byte> memory,
                                        Access access) const override;
  absl::StatusOr<Registration> Register(
      std::span<std::byte> memory, const Descriptor& dma_buf) const override;
  const char* name() const override { return context_->device->name; }
  uint32_t port_number() const override { return gid_.port_num; }
  std::string ToString() const override;

  PacketPriority priority() const { return priority_; }
  const Verbs& verbs() const { return verbs_; }
  ibv_pd* domain() const { return domain_.get(); }
  const ibv_device_attr& limits() const { return limits_; }
  const ibv_port_attr& port() const { return port_; }
  // The chosen GID. The entry also has the port's number.
  const ibv_gid_entry& gid() const { return gid_; }
  ibv_mtu mtu() const { return mtu_; }
  bool ethernet() const { return port_.link_layer == IBV_LINK_LAYER_ETHERNET; }

 private:
  Registration Own(ibv_mr* region) const;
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
  // Every registration has these flags. Without local writes, some kernels pin
  // a copy-on-write page, and the card misses the process's later writes.
  int access_ = IBV_ACCESS_LOCAL_WRITE;
};

constexpr int BytesOf(ibv_mtu mtu) { return 128 << mtu; }

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_VERBS_DEVICE_H_
