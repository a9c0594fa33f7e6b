// Decides who may connect to the daemon, and which calls they may make.

#ifndef AETHERGRAPH_SERVER_ACCESS_H_
#define AETHERGRAPH_SERVER_ACCESS_H_

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/transport/connect_options.h"
#include "engine/os/endpoint.h"
#include "grpcpp/security/server_credentials.h"
#include "proto/credentials.h"

namespace aethergraph {

// The security flags. Each string is the name of a file, or empty for none.
struct AccessOptions {
  std::string tls_cert = {};
  std::string tls_key = {};
  std::string tls_client_ca = {};
  std::string token_file = {};
  // Allows listening beyond loopback without TLS and authentication.
  bool insecure = false;
};

// The daemon's TLS credentials and tokens. A default policy lets anyone on
// loopback make any call. Immutable.
class AccessPolicy {
 public:
  // Reads the files that `options` names.
  static absl::StatusOr<AccessPolicy> Load(const AccessOptions& options);

  // Resolves an address to listen on, which `flag` gave. An address beyond
  // loopback needs both TLS and authentication, or else --insecure.
  absl::StatusOr<Endpoint> ResolveListenAddress(
      std::string_view flag, const std::string& address) const;

  // Checks that a call's token has the `needed` right. `header` is the value of
  // the call's kAuthorization header.
  absl::Status Check(std::string_view header, Right needed) const;

  // Completes the credentials with which this daemon calls its peers, on the
  // assumption that they are secured as it is.
  void FillIn(Credentials& peers) const;

  bool insecure() const { return options_.insecure; }
  std::shared_ptr<grpc::ServerCredentials> credentials() const {
    return tls_ != nullptr ? tls_ : grpc::InsecureServerCredentials();
  }

 private:
  // Tokens are compared as digests, so timing reveals nothing about them.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(std::string_view secret);

  // Null without TLS, because making any credentials starts gRPC's threads.
  std::shared_ptr<grpc::ServerCredentials> tls_;
  std::map<Digest, Right> tokens_;  // Empty if calls need no token.
  AccessOptions options_;
  std::string own_token_;  // The first one with the most rights.
  bool secured_ = false;   // Whether there is both TLS and authentication.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_ACCESS_H_
