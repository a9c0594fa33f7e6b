#ifndef AETHERGRAPH_ENGINE_OS_ENDPOINT_H_
#define AETHERGRAPH_ENGINE_OS_ENDPOINT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace aethergraph {

// An address, resolved once so that what is checked is what is used.
struct Endpoint {
  // From HOST:PORT, where an IPv6 address is in brackets.
  static absl::StatusOr<Endpoint> Resolve(std::string_view address);

  std::string ToString() const;
  bool ipv6() const { return host.contains(':'); }

  std::string host;  // Numeric.
  uint16_t port = 0;
  bool loopback = false;
};

// For a listener that gives no reason.
absl::Status CannotListen(std::string_view flag, const Endpoint& endpoint);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_ENDPOINT_H_
