#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_CONNECTION_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/channel.h"
#include "rdma/queue_pair.h"

namespace aethergraph {

// A queue pair that is connected to a daemon. Only one thread may use it at a
// time. Destroy it after an error, because reads may still be in flight.
class RdmaConnection {
 public:
  // `channel` and `device` must outlive the connection.
  static absl::StatusOr<std::unique_ptr<RdmaConnection>> Open(
      const Channel& channel, const Device& device, Cancelled cancelled);
  ~RdmaConnection();

  // Identifies the run of the daemon at the other end; a restart changes it.
  uint64_t instance() const { return instance_; }
  ReadQueue& queue() { return *pair_; }

 private:
  RdmaConnection(std::unique_ptr<QueuePair> pair, const std::string& token);

  absl::Status Connect(const Channel& channel, Cancelled cancelled);

  const std::unique_ptr<QueuePair> pair_;
  uint64_t instance_ = 0;

  // The caller's check for cancellation, but only while Connect runs.
  std::function<bool()> cancelled_ = NeverCancelled;
  // The daemon keeps its queue pair for as long as this gRPC call lasts.
  Call call_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::RdmaConnection>> stream_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_CONNECTION_H_
