// Who may reach the daemon, and do what.

#ifndef AETHERGRAPH_SERVER_ACCESS_H_
#define AETHERGRAPH_SERVER_ACCESS_H_

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/endpoint.h"
#include "grpcpp/security/server_credentials.h"
#include "proto/credentials.h"

namespace aethergraph {

// The names of files, or empty.
struct AccessOptions {
  std::string tls_cert = {};
  std::string tls_key = {};
  std::string tls_client_ca = {};
  std::string token_file = {};
  bool insecure = false;  // Allows addresses beyond loopback without them.
};

// Immutable. By default, anyone on loopback may do anything.
class AccessPolicy {
 public:
  static absl::StatusOr<AccessPolicy> Load(const AccessOptions& options);

  // Refuses one beyond loopback, unless traffic is encrypted and authenticated.
  absl::StatusOr<Endpoint> Listenable(std::string_view flag,
                                      const std::string& address) const;

  // `header` is the value of a call's kAuthorization.
  absl::Status Check(std::string_view header, Right needed) const;

  bool insecure() const { return insecure_; }
  std::shared_ptr<grpc::ServerCredentials> credentials() const {
    return tls_ != nullptr ? tls_ : grpc::InsecureServerCredentials();
  }

 private:
  // Tokens are compared as digests, so the time that it takes tells nothing.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(std::string_view secret);

  // Null for none, because making any credentials starts gRPC's threads.
  std::shared_ptr<grpc::ServerCredentials> tls_;
  std::map<Digest, Right> tokens_;  // Empty if none is needed.
  bool secured_ = false;
  bool insecure_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_ACCESS_H_
