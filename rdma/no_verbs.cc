// Stands in for libibverbs on systems that lack it.

#include "rdma/device.h"
#include "rdma/queue_pair.h"

namespace aethergraph {
namespace {

absl::Status NoRdma() {
  return absl::FailedPreconditionError(
      "this build has no RDMA, which needs Linux");
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Device>>> Device::OpenAll(
    const DeviceOptions&, size_t) {
  return NoRdma();
}

absl::StatusOr<std::unique_ptr<QueuePair>> QueuePair::Create(const Device&,
                                                             Role) {
  return NoRdma();
}

}  // namespace aethergraph
