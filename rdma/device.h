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

// One port of an InfiniBand or RoCE card, and a protection domain. Thread-safe.
// It must outlive the registrations and queue pairs that are made from it.
// verbs_device.h implements it; a build without libibverbs has no devices.
class Device {
 public:
  // Memory that the card may use, until this is destroyed.
  struct Registration {
    uint32_t local_key = 0;
    uint32_t remote_key = 0;
    std::shared_ptr<void> region = nullptr;
  };
  enum class Access : uint8_t { kLocal, kRemoteRead };

  static absl::StatusOr<std::unique_ptr<Device>> Open(
      const DeviceOptions& options);
  // Opens each card that is usable with `options`, up to `most` of them, in the
  // system's order. Returns an error if there is none.
  static absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenAll(
      const DeviceOptions& options, size_t most = SIZE_MAX);
  virtual ~Device() = default;

  // Pins `memory` and lets the card use it.
  virtual absl::StatusOr<Registration> Register(std::span<std::byte> memory,
                                                Access access) const = 0;
  // Registers memory on a GPU, which `dma_buf` exports.
  virtual absl::StatusOr<Registration> Register(
      std::span<std::byte> memory, const Descriptor& dma_buf) const = 0;

  virtual const char* name() const = 0;
  virtual uint32_t port_number() const = 0;

  // Describes the card, port, GID and MTU, for logs and errors.
  virtual std::string ToString() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_DEVICE_H_
