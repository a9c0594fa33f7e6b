#ifndef AETHERGRAPH_RDMA_VERBS_QUEUE_PAIR_H_
#define AETHERGRAPH_RDMA_VERBS_QUEUE_PAIR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "proto/graph.pb.h"
#include "rdma/queue_pair.h"
#include "rdma/verbs_device.h"

namespace aethergraph {

// Returns the address by which `own` reaches `peer`. It uses the peer's LID
// within an InfiniBand subnet, and its GID on RoCE, between subnets, or if a
// port requires that. Only a packet that goes by GID has a traffic class.
absl::StatusOr<ibv_ah_attr> Route(const v1::RdmaEndpoint& own, int port,
                                  int gid_index, const v1::RdmaEndpoint& peer,
                                  PacketPriority priority = {});

// A QueuePair by way of libibverbs.
class VerbsQueuePair final : public QueuePair {
 public:
  static absl::StatusOr<std::unique_ptr<QueuePair>> CreateOn(
      const VerbsDevice& device, Role role);

  const v1::RdmaEndpoint& endpoint() const override { return endpoint_; }
  absl::Status Connect(const v1::RdmaEndpoint& peer) override;

  size_t max_chain_length() const override { return requests_.size(); }
  // Reads complete in order, so only the last one asks for a completion.
  absl::Status Post(std::span<const RemoteSlot> slots, size_t bytes,
                    std::byte* out, uint32_t key) override;
  absl::Status Await(Cancelled cancelled) override;

 private:
  explicit VerbsQueuePair(const VerbsDevice& device);

  absl::Status Modify(ibv_qp_attr attributes, int mask);

  const VerbsDevice& device_;
  Verbs::Owned<ibv_cq> completions_;
  Verbs::Owned<ibv_qp> pair_;
  v1::RdmaEndpoint endpoint_;
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> targets_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_VERBS_QUEUE_PAIR_H_
