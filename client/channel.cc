#include "client/channel.h"

#include <algorithm>
#include <thread>
#include <tuple>

#include "absl/memory/memory.h"
#include "absl/time/clock.h"
#include "engine/base/process.h"
#include "grpcpp/grpcpp.h"

namespace aethergraph {
namespace {

constexpr absl::Duration kRetryWindow = absl::Seconds(5);

grpc::ChannelArguments Arguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
  // gRPC would otherwise send even loopback traffic through $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A connection of its own, which does not inherit another's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return arguments;
}

}  // namespace

absl::Status CheckNotForked() {
  static const HomeProcess home;
  if (!home.forked()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a process forked after connecting to a daemon cannot make calls: start "
      "it with the \"spawn\" or \"forkserver\" method, or connect only after "
      "the fork");
}

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(
    const std::string& address, absl::Duration timeout) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  if (!address.contains(':')) {
    return Invalid(Quote(address),
                   " is not HOST:PORT, such as 127.0.0.1:50051");
  }
  if (timeout <= absl::ZeroDuration()) {
    return Invalid("the timeout must be positive");
  }
  return absl::WrapUnique(new Channel(address, timeout));
}

Channel::Channel(const std::string& address, absl::Duration timeout)
    : address_(address),
      timeout_(timeout),
      stub_(v1::GraphService::NewStub(grpc::CreateCustomChannel(
          address, grpc::InsecureChannelCredentials(), Arguments()))) {}

Channel::~Channel() {
  // Closing it would wait for threads that are not here.
  if (!CheckNotForked().ok()) std::ignore = stub_.release();
}

absl::Status Channel::AcrossARestart(
    absl::FunctionRef<absl::Status()> call) const {
  const absl::Time give_up = absl::Now() + std::min(timeout_, kRetryWindow);
  while (true) {
    absl::Status status = call();
    if (!absl::IsUnavailable(status) || absl::Now() > give_up) return status;
    std::this_thread::sleep_for(kCancelPollInterval);
  }
}

absl::Status Channel::Located(const absl::Status& status) const {
  if (absl::IsDeadlineExceeded(status)) {
    return absl::DeadlineExceededError(
        absl::StrCat("aethergraphd at ", address_, " did not answer within ",
                     absl::FormatDuration(timeout_)));
  }
  return absl::IsUnavailable(status)
             ? At("cannot reach aethergraphd at " + address_, status)
             : status;
}

}  // namespace aethergraph
