#ifndef AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/transport/call.h"
#include "client/transport/connect_options.h"
#include "engine/base/status.h"
#include "proto/graph.grpc.pb.h"

namespace aethergraph {

using Stub = v1::GraphService::Stub;

// gRPC's threads belong to the process that first used it.
absl::Status CheckNotForked();

// The way to one daemon. Thread-safe.
class Channel {
 public:
  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<Channel>> Open(
      const std::string& address, const ConnectOptions& options);
  ~Channel();

  const std::string& address() const { return address_; }
  absl::Duration timeout() const { return timeout_; }
  const std::string& token() const { return token_; }
  Stub& stub() const { return *stub_; }

  absl::Status Unary(auto method, const auto& request, auto& response,
                     Cancelled cancelled) const {
    AG_RETURN_IF_ERROR(CheckNotForked());
    Call call(timeout_, token_, cancelled);
    return Located(call.Finish(
        *(*stub_.*method)(call.context(), request, call.queue()), &response));
  }

  // Repeats the call while it is UNAVAILABLE, as long as the options allow.
  absl::Status AcrossARestart(absl::FunctionRef<absl::Status()> call) const;

  // gRPC's own errors do not say which daemon.
  absl::Status Located(const absl::Status& status) const;

 private:
  Channel(const std::string& address, const ConnectOptions& options,
          std::string token,
          const std::shared_ptr<grpc::ChannelCredentials>& security);

  const std::string address_;
  const absl::Duration timeout_;
  const absl::Duration patience_;
  const std::string token_;
  const bool tls_;
  std::unique_ptr<Stub> stub_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_
