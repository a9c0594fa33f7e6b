#include "rdma/device.h"

#include <utility>

#include "engine/base/status.h"

namespace aethergraph {

absl::Status PacketPriority::Check() const {
  if (traffic_class < 0 || traffic_class > 255) {
    return Invalid("the traffic class must be from 0 to 255, not ",
                   traffic_class);
  }
  if (service_level < 0 || service_level > 15) {
    return Invalid("the service level must be from 0 to 15, not ",
                   service_level);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Device>> Device::Open(
    const DeviceOptions& options) {
  AG_ASSIGN_OR_RETURN(auto devices, OpenAll(options, 1));
  return std::move(devices.front());
}

}  // namespace aethergraph
