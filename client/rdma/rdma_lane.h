#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_LANE_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_LANE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/channel.h"
#include "rdma/queue_pair.h"
#include "rdma/remote_table.h"
#include "rdma/stage.h"

namespace aethergraph {

// A queue pair to a daemon, and the stage that it reads into. For one thread at
// a time. After an error, reads may still be under way, so destroy it.
class RdmaLane {
 public:
  // The channel and the device outlive it.
  static absl::StatusOr<std::unique_ptr<RdmaLane>> Open(
      const Channel& channel, const Device& device,
      std::unique_ptr<Stage> stage, Cancelled cancelled);
  ~RdmaLane();

  // Of the daemon that it reaches.
  uint64_t instance() const { return instance_; }
  Stage& stage() { return *stage_; }

  // Reads each row once, and returns the torn ones. The table covers them.
  absl::StatusOr<std::vector<WantedRow>> Read(const RemoteTable& table,
                                              WantedRows wanted,
                                              const Array& out,
                                              Cancelled cancelled);

 private:
  RdmaLane(std::unique_ptr<Stage> stage, Device::Registration registration,
           std::unique_ptr<QueuePair> pair, const std::string& token);

  absl::Status Connect(const Channel& channel, Cancelled cancelled);

  // They are destroyed last to first, so the card stops before its memory goes.
  const std::unique_ptr<Stage> stage_;
  const Device::Registration registration_;
  const std::unique_ptr<QueuePair> pair_;
  std::vector<RemoteSlot> slots_;
  uint64_t instance_ = 0;

  // The daemon keeps its end for as long as this call lasts.
  std::function<bool()> give_up_ = NeverCancelled;
  Call call_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::RdmaConnection>> open_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_LANE_H_
