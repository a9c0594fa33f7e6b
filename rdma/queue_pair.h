#ifndef AETHERGRAPH_RDMA_QUEUE_PAIR_H_
#define AETHERGRAPH_RDMA_QUEUE_PAIR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "proto/graph.pb.h"
#include "rdma/device.h"
#include "rdma/read_queue.h"

namespace aethergraph {

// Returns the address by which `own` reaches `peer`. It uses the peer's LID
// within an InfiniBand subnet, and its GID on RoCE, between subnets, or if a
// port requires that. Only a packet that goes by GID has a traffic class.
absl::StatusOr<ibv_ah_attr> Route(const v1::RdmaEndpoint& own, int port,
                                  int gid_index, const v1::RdmaEndpoint& peer,
                                  PacketPriority priority = {});

// One end of a reliable RDMA connection. Only one thread may use it at a time.
// After an error it cannot be used again.
class QueuePair final : public ReadQueue {
 public:
  // The client's end reads. The daemon's end is read, and its card answers
  // without the daemon's CPU.
  enum class Role : uint8_t { kReads, kIsRead };

  static absl::StatusOr<std::unique_ptr<QueuePair>> Create(const Device& device,
                                                           Role role);

  // What the other end must pass to its Connect.
  const v1::RdmaEndpoint& endpoint() const { return endpoint_; }
  absl::Status Connect(const v1::RdmaEndpoint& peer);

  size_t max_chain_length() const override { return requests_.size(); }
  // Reads complete in order, so only the last one asks for a completion.
  absl::Status Post(std::span<const RemoteSlot> slots, size_t bytes,
                    std::byte* out, uint32_t key) override;
  absl::Status Await(Cancelled cancelled) override;

 private:
  explicit QueuePair(const Device& device);

  absl::Status Modify(ibv_qp_attr attributes, int mask);

  const Device& device_;
  Verbs::Owned<ibv_cq> completions_;
  Verbs::Owned<ibv_qp> pair_;
  v1::RdmaEndpoint endpoint_;
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> targets_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_QUEUE_PAIR_H_
