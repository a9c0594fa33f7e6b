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

namespace aethergraph {

// Where a slot is, in the daemon's memory.
struct RemoteSlot {
  uint64_t address;
  uint32_t key;
};

// The way from one end to the other: by GID on RoCE and between subnets, and by
// LID within an InfiniBand subnet.
absl::StatusOr<ibv_ah_attr> Route(const v1::RdmaEndpoint& own, int port,
                                  int gid_index, const v1::RdmaEndpoint& peer);

// One end of a reliable connection. For one thread at a time. After an error it
// is of no further use.
class QueuePair {
 public:
  // The daemon's end only answers, which its card does without it.
  enum class Role : uint8_t { kReads, kIsRead };

  static absl::StatusOr<std::unique_ptr<QueuePair>> Create(const Device& device,
                                                           Role role);

  const v1::RdmaEndpoint& endpoint() const { return endpoint_; }
  absl::Status Connect(const v1::RdmaEndpoint& peer);

  // Two chains may be under way, each of up to this many reads.
  size_t longest_chain() const { return requests_.size(); }

  // Starts to read `bytes` from each slot, one after another into `out`, which
  // `key` covers. Only the last read reports, which stands for all.
  absl::Status Post(std::span<const RemoteSlot> slots, size_t bytes,
                    std::byte* out, uint32_t key);

  // Waits for the oldest chain. A failed read is UNAVAILABLE.
  absl::Status Await(Cancelled cancelled);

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
