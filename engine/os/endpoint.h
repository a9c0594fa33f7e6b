#ifndef AETHERGRAPH_ENGINE_OS_ENDPOINT_H_
#define AETHERGRAPH_ENGINE_OS_ENDPOINT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace aethergraph {

// A network address. Its host name is resolved only once, so that a check, such
// as for loopback, applies to the address that is then used.
struct Endpoint {
  // Parses and resolves HOST:PORT. An IPv6 host goes in brackets: [::1]:50051.
  static absl::StatusOr<Endpoint> Resolve(std::string_view address);

  std::string ToString() const;
  bool ipv6() const { return host.contains(':'); }

  std::string host;  // An IP address, never a name.
  uint16_t port = 0;
  bool loopback = false;
};

// Returns the error for a failure to listen on `endpoint`, for libraries that
// give no reason themselves. `flag` is the option that sets the address.
absl::Status CannotListen(std::string_view flag, const Endpoint& endpoint);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_ENDPOINT_H_
