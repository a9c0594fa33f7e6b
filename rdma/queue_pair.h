#ifndef AETHERGRAPH_RDMA_QUEUE_PAIR_H_
#define AETHERGRAPH_RDMA_QUEUE_PAIR_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/graph.pb.h"
#include "rdma/device.h"
#include "rdma/read_queue.h"

namespace aethergraph {

// One end of a reliable RDMA connection. Only one thread may use it at a time.
// After an error it cannot be used again.
class QueuePair : public ReadQueue {
 public:
  // The client's end reads. The daemon's end is read, and its card answers
  // without the daemon's CPU.
  enum class Role : uint8_t { kReads, kIsRead };

  static absl::StatusOr<std::unique_ptr<QueuePair>> Create(const Device& device,
                                                           Role role);

  // What the other end must pass to its Connect.
  virtual const v1::RdmaEndpoint& endpoint() const = 0;
  virtual absl::Status Connect(const v1::RdmaEndpoint& peer) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_QUEUE_PAIR_H_
