#ifndef AETHERGRAPH_CLIENT_TRANSPORT_SECRETS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_SECRETS_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/connect_options.h"
#include "proto/credentials.h"
#include "proto/reloading.h"

namespace aethergraph {

// What the files of a client's Credentials hold, as they are renewed.
struct Secrets {
  // Returns `given.secrets`, or reads the files if that is null.
  static absl::StatusOr<std::shared_ptr<const Secrets>> Of(
      const Credentials& given);

  // Returns the token to send now, or an empty string for none.
  std::function<std::string()> token;
  std::shared_ptr<ReloadingFiles> token_file;  // Null without one.
  std::shared_ptr<Reloading<TlsFiles>> tls;    // Null without TLS.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_SECRETS_H_
