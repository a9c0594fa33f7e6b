#include "client/transport/secrets.h"

#include <vector>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::StatusOr<std::string> ReadOneToken(const std::string& path) {
  AG_ASSIGN_OR_RETURN(const std::vector<Token> tokens, ReadTokens(path));
  if (tokens.size() == 1) return tokens[0].secret;
  return Invalid(path, " holds ", tokens.size(),
                 " tokens, and a client's file only the one that it sends");
}

absl::Status SetToken(const Credentials& given, Secrets& secrets) {
  if (given.token_file.empty()) {
    secrets.token = [token = given.token] { return token; };
    return given.token.empty() ? absl::OkStatus() : CheckToken(given.token);
  }
  if (!given.token.empty()) {
    return Invalid("give a token or its file, not both");
  }
  const auto read = [path = given.token_file](const std::string*) {
    return ReadOneToken(path);
  };
  AG_ASSIGN_OR_RETURN(const auto file,
                      Reloading<std::string>::Open({given.token_file}, read));
  secrets.token_file = file;
  secrets.token = [file] {
    file->Refresh();
    return *file->current();
  };
  return absl::OkStatus();
}

bool UsesTls(const Credentials& given) {
  return given.tls || !given.tls_ca.empty() || !given.tls_cert.empty() ||
         !given.tls_key.empty() || !given.server_name.empty();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Secrets>> Secrets::Of(
    const Credentials& given) {
  if (given.secrets != nullptr) return given.secrets;
  auto secrets = std::make_shared<Secrets>();
  AG_RETURN_IF_ERROR(SetToken(given, *secrets));
  if (given.tls_cert.empty() != given.tls_key.empty()) {
    return Invalid("give both a client's certificate and its key, or neither");
  }
  if (UsesTls(given)) {
    AG_ASSIGN_OR_RETURN(secrets->tls, OpenTlsFiles(given.tls_ca, given.tls_cert,
                                                   given.tls_key));
  }
  return secrets;
}

}  // namespace aethergraph
