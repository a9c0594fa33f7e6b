#ifndef AETHERGRAPH_XDP_UDP_SOCKET_H_
#define AETHERGRAPH_XDP_UDP_SOCKET_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/descriptor.h"
#include "engine/os/endpoint.h"

namespace aethergraph {

struct UdpSocket {
  // With an `interface`, only for what arrives there.
  static absl::StatusOr<UdpSocket> Bind(Endpoint endpoint,
                                        const std::string& interface = "");
  static absl::StatusOr<UdpSocket> Connect(const Endpoint& endpoint);

  // Of a connected socket's route.
  size_t Mtu() const;
  // What IP and UDP add to a payload.
  size_t header_bytes() const { return endpoint.ipv6() ? 48 : 28; }

  Descriptor descriptor;
  Endpoint endpoint;  // With the port that was picked, for 0.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_UDP_SOCKET_H_
