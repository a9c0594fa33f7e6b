#ifndef AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/transport/call.h"
#include "client/transport/connect_options.h"
#include "client/transport/secrets.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "grpcpp/channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/graph.grpc.pb.h"

namespace aethergraph {

using Stub = v1::GraphService::Stub;

// Fails in a forked child, because gRPC's threads belong to the process that
// first used it.
absl::Status CheckNotForked();

// The gRPC channel to one daemon. Thread-safe.
class Channel {
 public:
  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<Channel>> Open(
      const std::string& address, const ConnectOptions& options);
  ~Channel();

  const std::string& address() const { return address_; }
  absl::Duration timeout() const { return timeout_; }
  // Returns the token for a call that is about to be made.
  std::string token() const { return secrets_->token(); }

  // Returns the stub for a call that is about to be made.
  Stub& stub() const;

  // Returns the channel for the stub of another service. Make that stub anew
  // for each call.
  std::shared_ptr<grpc::Channel> shared() const { return link().channel; }

  SeenEpoch& seen() const { return *seen_; }
  // Tells the daemon which epoch the call must not read behind.
  void SendSeen(Call& call) const;

  // A number that has changed if the channel has lost its connection since it
  // was last asked. The daemon that answers may then be another.
  uint64_t disconnections() const;

  // Fails if the daemon is of the first release and would ignore a part of the
  // request. Later daemons refuse such a request by themselves.
  absl::Status CheckUnderstands(const google::protobuf::Message& request,
                                Cancelled cancelled) const;

  // Makes a call that has one request and one response.
  absl::Status Unary(auto method, const auto& request, auto& response,
                     Cancelled cancelled) const {
    return Unary(*link().stub, method, request, response, cancelled);
  }
  absl::Status Unary(auto& stub, auto method, const auto& request,
                     auto& response, Cancelled cancelled) const {
    AG_RETURN_IF_ERROR(CheckNotForked());
    AG_RETURN_IF_ERROR(CheckUnderstands(request, cancelled));
    Call call(timeout_, token(), cancelled);
    SendSeen(call);
    // A call reconnects, so a lost connection must be counted before it.
    std::ignore = disconnections();
    return Located(call.Finish(
        *(stub.*method)(call.context(), request, call.queue()), &response));
  }

  // Repeats the call while it is UNAVAILABLE, as long as the options allow.
  absl::Status AcrossARestart(absl::FunctionRef<absl::Status()> call) const;

  // Rewrites gRPC's own errors, which do not say which daemon or what to do.
  absl::Status Located(const absl::Status& status) const;

 private:
  // A gRPC channel keeps the certificates that it was made with, so renewed
  // ones need another.
  struct Link {
    std::shared_ptr<const TlsFiles> tls;  // Null without TLS.
    std::shared_ptr<grpc::Channel> channel;
    std::unique_ptr<Stub> stub;
  };

  Channel(const std::string& address, const ConnectOptions& options,
          std::shared_ptr<const Secrets> secrets);

  std::unique_ptr<const Link> NewLink() const;
  // Returns the link for a call that is about to be made. It is replaced only
  // if it has no connection and the certificates have been renewed.
  const Link& link() const;

  const std::string address_;
  const absl::Duration timeout_;
  const absl::Duration patience_;
  const std::string server_name_;
  const std::shared_ptr<const Secrets> secrets_;
  const std::shared_ptr<SeenEpoch> seen_;
  mutable Mutex mutex_;
  // The last is the current one. Other threads may still be starting calls on
  // those before it.
  mutable std::deque<std::unique_ptr<const Link>> links_
      ABSL_GUARDED_BY(mutex_);
  mutable std::atomic<const Link*> current_;
  mutable std::atomic<uint64_t> disconnections_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_CHANNEL_H_
