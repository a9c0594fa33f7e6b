#include "server/access.h"

#include <openssl/sha.h>

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadTlsCredentials(
    const AccessOptions& options) {
  AG_ASSIGN_OR_RETURN(const Identity identity,
                      ReadIdentity(options.tls_cert, options.tls_key));
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({identity.key, identity.certificates});
  if (!options.tls_client_ca.empty()) {
    AG_ASSIGN_OR_RETURN(tls.pem_root_certs,
                        ReadCertificates(options.tls_client_ca));
    tls.client_certificate_request =
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(tls);
}

}  // namespace

absl::StatusOr<AccessPolicy> AccessPolicy::Load(const AccessOptions& options) {
  AccessPolicy access;
  access.options_ = options;
  if (!options.token_file.empty()) {
    AG_ASSIGN_OR_RETURN(const std::vector<Token> tokens,
                        At("--token-file", ReadTokens(options.token_file)));
    access.own_token_ = std::ranges::max(tokens, {}, &Token::right).secret;
    for (const auto& [right, secret] : tokens) {
      if (access.tokens_.emplace(DigestOf(secret), right).first->second !=
          right) {
        return Invalid("--token-file: ", options.token_file,
                       " has the same token for reading and for writing");
      }
    }
  }
  if (!options.tls_cert.empty() || !options.tls_key.empty() ||
      !options.tls_client_ca.empty()) {
    AG_ASSIGN_OR_RETURN(access.tls_, At("TLS", LoadTlsCredentials(options)));
    access.secured_ = !access.tokens_.empty() || !options.tls_client_ca.empty();
  }
  return access;
}

void AccessPolicy::FillIn(Credentials& peers) const {
  if (peers.token_file.empty()) peers.token = own_token_;
  peers.tls |= tls_ != nullptr;
  if (peers.tls_ca.empty()) peers.tls_ca = options_.tls_client_ca;
  if (peers.tls_cert.empty() && !options_.tls_client_ca.empty()) {
    peers.tls_cert = options_.tls_cert;
    peers.tls_key = options_.tls_key;
  }
}

absl::StatusOr<Endpoint> AccessPolicy::ResolveListenAddress(
    std::string_view flag, const std::string& address) const {
  AG_ASSIGN_OR_RETURN(Endpoint endpoint, At(flag, Endpoint::Resolve(address)));
  if (endpoint.loopback || secured_ || insecure()) return endpoint;
  return Invalid(flag, " ", address,
                 " is beyond loopback, which needs --tls-cert and --tls-key, "
                 "with --token-file or --tls-client-ca; pass --insecure to do "
                 "without");
}

absl::Status AccessPolicy::Check(std::string_view header, Right needed) const {
  if (tokens_.empty()) return absl::OkStatus();
  if (!absl::StartsWithIgnoreCase(header, kBearer)) {
    return absl::UnauthenticatedError(
        "the daemon needs a token, sent as \"authorization: Bearer TOKEN\"");
  }
  const auto found =
      tokens_.find(DigestOf(header.substr(std::string_view(kBearer).size())));
  if (found == tokens_.end()) {
    return absl::UnauthenticatedError("the daemon does not know the token");
  }
  if (found->second >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError("the token is only for reading");
}

AccessPolicy::Digest AccessPolicy::DigestOf(std::string_view secret) {
  Digest digest = {};
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         digest.data());
  return digest;
}

}  // namespace aethergraph
