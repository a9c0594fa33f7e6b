#include "server/access.h"

#include <openssl/sha.h>

#include <algorithm>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "client/transport/secrets.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "grpc/credentials.h"
#include "grpc/grpc_security.h"
#include "grpcpp/support/slice.h"

namespace aethergraph {
namespace {

// A file that is cut off within a line may still parse: "write 1f" has a token
// that anyone can guess, and "rea" is a token for writing. So an unfinished
// last line must not give a short token, unless one as short is in use.
absl::Status CheckNotCutOff(const std::string& path, const Token& final_token,
                            const TokenSet& in_use) {
  constexpr size_t kTooLongToGuess = 16;
  AG_ASSIGN_OR_RETURN(const std::string text, ReadCredentialFile(path));
  if (!text.ends_with(final_token.secret) ||
      final_token.secret.size() >= std::min(in_use.shortest, kTooLongToGuess)) {
    return absl::OkStatus();
  }
  return Invalid(path,
                 " may be half-written: it ends in a token that is shorter "
                 "than those in use, with no newline after it");
}

absl::StatusOr<TokenSet> ReadTokenSet(const std::string& path,
                                      const TokenSet* in_use) {
  AG_ASSIGN_OR_RETURN(const std::vector<Token> tokens, ReadTokens(path));
  if (in_use != nullptr) {
    AG_RETURN_IF_ERROR(CheckNotCutOff(path, tokens.back(), *in_use));
  }
  TokenSet set = {.rights = {},
                  .own = std::ranges::max(tokens, {}, &Token::right).secret,
                  .shortest = SIZE_MAX};
  for (const auto& [right, secret] : tokens) {
    if (set.rights.emplace(DigestOf(secret), right).first->second != right) {
      return Invalid(path, " has the same token for reading and for writing");
    }
    set.shortest = std::min(set.shortest, secret.size());
  }
  return set;
}

// Credentials of gRPC's C core, which take a processor of metadata with or
// without TLS. In C++, only gRPC's own class for TLS does, and the rest abort.
class CoreCredentials : public grpc::ServerCredentials {
 public:
  explicit CoreCredentials(grpc_server_credentials* owned)
      : ServerCredentials(owned) {}

  // The processor must not block, and sees nothing but the headers.
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& processor) override {
    processor_ = processor;
    grpc_server_credentials_set_auth_metadata_processor(
        c_creds(), {Process, /*destroy=*/nullptr, processor_.get()});
  }

 private:
  static void Process(void* processor, grpc_auth_context*,
                      const grpc_metadata* metadata, size_t count,
                      grpc_process_auth_metadata_done_cb done, void* call) {
    const grpc::Status status =
        Ask(*static_cast<grpc::AuthMetadataProcessor*>(processor),
            {metadata, count});
    done(call, nullptr, 0, nullptr, 0,
         static_cast<grpc_status_code>(status.error_code()),
         status.error_message().c_str());
  }

  static grpc::Status Ask(grpc::AuthMetadataProcessor& processor,
                          std::span<const grpc_metadata> metadata) try {
    grpc::AuthMetadataProcessor::InputMetadata headers;
    for (const grpc_metadata& header : metadata) {
      headers.emplace(grpc::StringRefFromSlice(&header.key),
                      grpc::StringRefFromSlice(&header.value));
    }
    return processor.Process(headers, nullptr, nullptr, nullptr);
  } catch (const std::bad_alloc&) {
    return {grpc::StatusCode::RESOURCE_EXHAUSTED, "out of memory"};
  }

  std::shared_ptr<grpc::AuthMetadataProcessor> processor_;
};

// Hands gRPC the current certificates before each handshake. Its own
// FileWatcherCertificateProvider leaves it to the writer to replace the files
// atomically, and does not tell which certificate is in use.
class RenewedCredentials final : public CoreCredentials {
 public:
  RenewedCredentials(std::shared_ptr<Reloading<TlsFiles>> files,
                     bool needs_certificates)
      : CoreCredentials(grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                needs_certificates
                    ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                    : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
                Fetch, this))),
        files_(std::move(files)) {}

 private:
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<RenewedCredentials*>(credentials);
    const MutexLock lock(self.mutex_);
    const std::shared_ptr<const TlsFiles> tls = self.files_->current();
    if (tls == self.given_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair identity = {tls->key.c_str(),
                                                 tls->own.pem.c_str()};
    const std::string& authorities = tls->authorities.pem;
    *config = grpc_ssl_server_certificate_config_create(
        authorities.empty() ? nullptr : authorities.c_str(), &identity, 1);
    self.given_ = tls;
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const std::shared_ptr<Reloading<TlsFiles>> files_;
  Mutex mutex_;
  std::shared_ptr<const TlsFiles> given_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::string DigestOf(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string DigestOfToken(std::string_view header) {
  if (!absl::StartsWithIgnoreCase(header, kBearer)) return "";
  return DigestOf(header.substr(std::string_view(kBearer).size()));
}

absl::StatusOr<AccessPolicy> AccessPolicy::Load(const AccessOptions& options) {
  AccessPolicy access;
  access.options_ = options;
  if (!options.token_file.empty()) {
    const auto read = [path = options.token_file](const TokenSet* in_use) {
      return ReadTokenSet(path, in_use);
    };
    AG_ASSIGN_OR_RETURN(access.tokens_,
                        At("--token-file", Reloading<TokenSet>::Open(
                                               {options.token_file}, read)));
  }
  if (!options.tls_cert.empty() || !options.tls_key.empty() ||
      !options.tls_client_ca.empty()) {
    AG_ASSIGN_OR_RETURN(
        access.tls_,
        At("TLS", OpenTlsFiles(options.tls_client_ca, options.tls_cert,
                               options.tls_key)));
  }
  return access;
}

absl::Status AccessPolicy::FillIn(Credentials& peers) const {
  peers.tls |= tls_ != nullptr;
  if (peers.tls_ca.empty()) peers.tls_ca = options_.tls_client_ca;
  if (peers.tls_cert.empty() && needs_certificates()) {
    peers.tls_cert = options_.tls_cert;
    peers.tls_key = options_.tls_key;
  }
  AG_ASSIGN_OR_RETURN(const auto from_files, Secrets::Of(peers));
  Secrets secrets = *from_files;
  if (peers.token_file.empty() && tokens_ != nullptr) {
    secrets.token = [tokens = tokens_] { return tokens->current()->own; };
  }
  peers.secrets = std::make_shared<const Secrets>(std::move(secrets));
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> AccessPolicy::MakeCredentials() const {
  if (tls_ == nullptr) {
    return std::make_shared<CoreCredentials>(
        grpc_insecure_server_credentials_create());
  }
  return std::make_shared<RenewedCredentials>(tls_, needs_certificates());
}

absl::StatusOr<Endpoint> AccessPolicy::ResolveListenAddress(
    std::string_view flag, const std::string& address) const {
  AG_ASSIGN_OR_RETURN(Endpoint endpoint, At(flag, Endpoint::Resolve(address)));
  const bool secured = tls_ != nullptr && authenticates();
  if (endpoint.loopback || secured || insecure()) return endpoint;
  return Invalid(flag, " ", address,
                 " is beyond loopback, which needs --tls-cert and --tls-key, "
                 "with --token-file or --tls-client-ca; pass --insecure to do "
                 "without");
}

absl::Status AccessPolicy::Check(std::string_view header, Right needed) const {
  if (tokens_ == nullptr) return absl::OkStatus();
  const std::string digest = DigestOfToken(header);
  if (digest.empty()) {
    return absl::UnauthenticatedError(
        "the daemon needs a token, sent as \"authorization: Bearer TOKEN\"");
  }
  const std::shared_ptr<const TokenSet> tokens = tokens_->current();
  const auto found = tokens->rights.find(digest);
  if (found == tokens->rights.end()) {
    return absl::UnauthenticatedError("the daemon does not know the token");
  }
  if (found->second >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError("the token is only for reading");
}

}  // namespace aethergraph
