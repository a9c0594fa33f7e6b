#include "client/transport/channel.h"

#include <algorithm>
#include <thread>
#include <tuple>

#include "absl/memory/memory.h"
#include "absl/time/clock.h"
#include "client/transport/deadline.h"
#include "engine/os/process.h"
#include "grpcpp/grpcpp.h"
#include "proto/credentials.h"
#include "proto/versions.h"

namespace aethergraph {
namespace {

std::shared_ptr<grpc::ChannelCredentials> SecurityOf(const TlsFiles* tls) {
  if (tls == nullptr) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = tls->authorities.pem,
                               .pem_private_key = tls->key,
                               .pem_cert_chain = tls->own.pem});
}

bool IsConnected(grpc::Channel& channel) {
  return channel.GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

grpc::ChannelArguments Arguments(const std::string& server_name) {
  grpc::ChannelArguments arguments;
  if (!server_name.empty()) arguments.SetSslTargetNameOverride(server_name);
  arguments.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
  // gRPC would otherwise send even loopback traffic through $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A connection of its own, which does not inherit another's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A daemon may come back under its name at another address. The default
  // would not look again for 30 seconds.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // Only with keepalive does gRPC give up on bytes that a host does not
  // acknowledge; TCP alone takes a quarter of an hour. Servers hang up on pings
  // that are under five minutes apart.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 360'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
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
    const std::string& address, const ConnectOptions& options) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  if (!address.contains(':')) {
    return Invalid(Quote(address),
                   " is not HOST:PORT, such as 127.0.0.1:50051");
  }
  if (options.timeout <= absl::ZeroDuration()) {
    return Invalid("the timeout must be positive");
  }
  AG_ASSIGN_OR_RETURN(auto secrets, Secrets::Of(options.credentials));
  return absl::WrapUnique(new Channel(address, options, std::move(secrets)));
}

Channel::Channel(const std::string& address, const ConnectOptions& options,
                 std::shared_ptr<const Secrets> secrets)
    : address_(address),
      timeout_(options.timeout),
      patience_(options.patience),
      server_name_(options.credentials.server_name),
      secrets_(std::move(secrets)),
      seen_(options.seen ? options.seen : std::make_shared<SeenEpoch>()),
      current_(links_.emplace_back(NewLink()).get()) {}

Channel::~Channel() {
  // In a forked child, closing a channel would wait for threads that are not
  // there. The links that are leaked keep theirs open.
  if (CheckNotForked().ok()) return;
  for (auto& link : links_) std::ignore = link.release();
}

std::unique_ptr<const Channel::Link> Channel::NewLink() const {
  auto link = std::make_unique<Link>();
  if (secrets_->tls != nullptr) link->tls = secrets_->tls->current();
  link->channel = grpc::CreateCustomChannel(
      address_, SecurityOf(link->tls.get()), Arguments(server_name_));
  link->stub = v1::GraphService::NewStub(link->channel);
  return link;
}

const Channel::Link& Channel::link() const {
  const Link& last = *current_.load();
  if (last.tls == nullptr || !CheckNotForked().ok() ||
      IsConnected(*last.channel)) {
    return last;
  }
  secrets_->tls->Refresh();
  const MutexLock lock(mutex_);
  if (links_.back()->tls != secrets_->tls->current()) {
    // Renewals are over a second apart, and a call that has started holds its
    // own reference to the channel.
    constexpr size_t kLinksKept = 16;
    if (links_.size() == kLinksKept) links_.pop_front();
    current_ = links_.emplace_back(NewLink()).get();
    ++disconnections_;
  }
  return *links_.back();
}

Stub& Channel::stub() const {
  // A call reconnects, so a lost connection must be counted before it.
  std::ignore = disconnections();
  return *link().stub;
}

void Channel::SendSeen(Call& call) const {
  if (const uint64_t epoch = seen_->value(); epoch > 0) {
    call.context()->AddMetadata(kSeenEpoch, absl::StrCat(epoch));
  }
}

uint64_t Channel::disconnections() const {
  return IsConnected(*current_.load()->channel) ? disconnections_.load()
                                                : ++disconnections_;
}

absl::Status Channel::CheckUnderstands(const google::protobuf::Message& request,
                                       Cancelled cancelled) const {
  if (!wire::FirstReleaseWouldIgnorePartOf(request)) return absl::OkStatus();
  // The answer is not kept, since the daemon may be rolled back at any time.
  v1::GetVersionResponse version;
  return Unary(&Stub::AsyncGetVersion, v1::GetVersionRequest(), version,
               cancelled);
}

absl::Status Channel::AcrossARestart(
    absl::FunctionRef<absl::Status()> call) const {
  const absl::Time give_up = absl::Now() + std::min(timeout_, patience_);
  while (true) {
    absl::Status status = call();
    if (!absl::IsUnavailable(status) || absl::Now() > give_up) return status;
    std::this_thread::sleep_for(kCancelPollInterval);
  }
}

absl::Status Channel::Located(const absl::Status& status) const {
  if (absl::IsDeadlineExceeded(status)) return NoAnswer(address_, timeout_);
  if (absl::IsUnimplemented(status)) {
    return absl::UnimplementedError(absl::StrCat(
        "the daemon at ", address_,
        " is older than this client, and cannot do what was asked: upgrade it",
        status.message().empty() ? "" : "; it says: ", status.message()));
  }
  if (!absl::IsUnavailable(status)) return status;
  const std::string_view why = status.message();
  if (why.starts_with("this daemon")) return At(address_, status);
  // A daemon that refuses a connection just closes it.
  const bool closed = why.contains("Socket closed") ||
                      why.contains("reset by peer") ||
                      why.contains("Broken pipe");
  const char* const hint = secrets_->tls ? "a client certificate" : "TLS";
  return absl::UnavailableError(absl::StrCat(
      "cannot reach aethergraphd at ", address_, ": ", why,
      closed ? absl::StrCat("; it may need ", hint,
                            ", or have all the connections that it allows")
             : ""));
}

}  // namespace aethergraph
