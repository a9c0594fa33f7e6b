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

absl::StatusOr<std::string> TokenOf(const Credentials& given) {
  if (given.token_file.empty()) {
    if (!given.token.empty()) AG_RETURN_IF_ERROR(CheckToken(given.token));
    return given.token;
  }
  if (!given.token.empty()) {
    return Invalid("give a token or its file, not both");
  }
  AG_ASSIGN_OR_RETURN(const std::vector<Token> tokens,
                      ReadTokens(given.token_file));
  if (tokens.size() == 1) return tokens[0].secret;
  return Invalid(given.token_file, " holds ", tokens.size(),
                 " tokens, and a client's file only the one that it sends");
}

bool UsesTls(const Credentials& given) {
  return given.tls || !given.tls_ca.empty() || !given.tls_cert.empty() ||
         !given.tls_key.empty() || !given.server_name.empty();
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> SecurityOf(
    const Credentials& given) {
  if (!UsesTls(given)) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  if (!given.tls_ca.empty()) {
    AG_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadCertificates(given.tls_ca));
  }
  if (given.tls_cert.empty() != given.tls_key.empty()) {
    return Invalid("give both a client's certificate and its key, or neither");
  }
  if (!given.tls_cert.empty()) {
    AG_ASSIGN_OR_RETURN(const Identity identity,
                        ReadIdentity(given.tls_cert, given.tls_key));
    tls.pem_cert_chain = identity.certificates;
    tls.pem_private_key = identity.key;
  }
  return grpc::SslCredentials(tls);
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
  AG_ASSIGN_OR_RETURN(std::string token, TokenOf(options.credentials));
  AG_ASSIGN_OR_RETURN(const auto security, SecurityOf(options.credentials));
  return absl::WrapUnique(
      new Channel(address, options, std::move(token), security));
}

Channel::Channel(const std::string& address, const ConnectOptions& options,
                 std::string token,
                 const std::shared_ptr<grpc::ChannelCredentials>& security)
    : address_(address),
      timeout_(options.timeout),
      patience_(options.patience),
      token_(std::move(token)),
      tls_(UsesTls(options.credentials)),
      seen_(options.seen ? options.seen : std::make_shared<SeenEpoch>()),
      channel_(grpc::CreateCustomChannel(
          address, security, Arguments(options.credentials.server_name))),
      stub_(v1::GraphService::NewStub(channel_)) {}

Channel::~Channel() {
  // In a forked child, closing the channel would wait for threads that are not
  // there. The stub that is leaked keeps it open.
  if (!CheckNotForked().ok()) std::ignore = stub_.release();
}

Stub& Channel::stub() const {
  // A call reconnects, so a lost connection must be counted before it.
  std::ignore = disconnections();
  return *stub_;
}

void Channel::SendSeen(Call& call) const {
  if (const uint64_t epoch = seen_->value(); epoch > 0) {
    call.context()->AddMetadata(kSeenEpoch, absl::StrCat(epoch));
  }
}

uint64_t Channel::disconnections() const {
  const bool connected =
      channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
  return connected ? disconnections_.load() : ++disconnections_;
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
  const char* const hint = tls_ ? "a client certificate" : "TLS";
  return absl::UnavailableError(absl::StrCat(
      "cannot reach aethergraphd at ", address_, ": ", why,
      closed ? absl::StrCat("; it may need ", hint,
                            ", or have all the connections that it allows")
             : ""));
}

}  // namespace aethergraph
