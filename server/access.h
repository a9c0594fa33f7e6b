// Decides who may connect to the daemon, and which calls they may make.

#ifndef AETHERGRAPH_SERVER_ACCESS_H_
#define AETHERGRAPH_SERVER_ACCESS_H_

#include <cstddef>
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
#include "proto/reloading.h"

namespace aethergraph {

// The security flags. Each string is the name of a file, or empty for none.
struct AccessOptions {
  std::string tls_cert = {};
  std::string tls_key = {};
  std::string tls_client_ca = {};
  std::string token_file = {};
  // Whether gRPC's health and reflection services need a token too.
  bool token_for_all = false;
  // Allows listening beyond loopback without TLS and authentication.
  bool insecure = false;
};

// Returns the SHA-256 of `text`. Tokens are compared as digests, so timing
// reveals nothing about them.
std::string DigestOf(std::string_view text);
// The same for the token in a kAuthorization header. Empty if it holds none.
std::string DigestOfToken(std::string_view header);

// What --token-file holds.
struct TokenSet {
  std::map<std::string, Right> rights;  // By digest. Never empty.
  std::string own;                      // The first one with the most rights.
  size_t shortest = 0;                  // The length of the shortest one.
};

// The daemon's TLS credentials and tokens. A default policy lets anyone on
// loopback make any call. The flags alone decide whether calls need tokens or
// certificates, so no change to a file can open the daemon. Thread-safe.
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
  // assumption that they are secured as it is, and reads their files.
  absl::Status FillIn(Credentials& peers) const;

  // Returns credentials for one port, whose every handshake uses the current
  // certificates. They must outlive the server. This starts gRPC's threads.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;

  bool insecure() const { return options_.insecure; }
  bool token_for_all() const { return options_.token_for_all; }
  bool needs_certificates() const { return !options_.tls_client_ca.empty(); }
  bool authenticates() const {
    return tokens_ != nullptr || needs_certificates();
  }

  // These are null without their flags. The policy never refreshes them.
  const std::shared_ptr<Reloading<TlsFiles>>& tls() const { return tls_; }
  const std::shared_ptr<Reloading<TokenSet>>& tokens() const { return tokens_; }

 private:
  AccessOptions options_;
  std::shared_ptr<Reloading<TlsFiles>> tls_;
  std::shared_ptr<Reloading<TokenSet>> tokens_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_ACCESS_H_
