#include "client/rdma/rdma_connection.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"

namespace aethergraph {

absl::StatusOr<std::unique_ptr<RdmaConnection>> RdmaConnection::Open(
    const Channel& channel, const Device& device, Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(std::unique_ptr<QueuePair> pair,
                      QueuePair::Create(device, QueuePair::Role::kReads));
  auto self =
      absl::WrapUnique(new RdmaConnection(std::move(pair), channel.token()));
  AG_RETURN_IF_ERROR(self->Connect(channel, cancelled));
  return self;
}

RdmaConnection::RdmaConnection(std::unique_ptr<QueuePair> pair,
                               const std::string& token)
    : pair_(std::move(pair)),
      call_(absl::InfiniteDuration(), token, cancelled_) {}

RdmaConnection::~RdmaConnection() {
  if (stream_ == nullptr) return;
  call_.context()->TryCancel();
  call_.Finish(*stream_).IgnoreError();
}

absl::Status RdmaConnection::Connect(const Channel& channel,
                                     Cancelled cancelled) {
  cancelled_ = cancelled;
  const absl::Cleanup forget = [&] { cancelled_ = NeverCancelled; };
  auto rpc = channel.stub().AsyncConnectRdma(call_.context(), pair_->endpoint(),
                                             call_.queue(), &call_);
  v1::RdmaConnection connection;
  if (!call_.Await() || (rpc->Read(&connection, &call_), !call_.Await())) {
    AG_RETURN_IF_ERROR(channel.Located(call_.Finish(*rpc)));
    return Corrupt("the daemon sent no RDMA endpoint");
  }
  stream_ = std::move(rpc);
  instance_ = connection.instance();
  return pair_->Connect(connection.endpoint());
}

}  // namespace aethergraph
