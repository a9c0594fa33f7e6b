#ifndef AETHERGRAPH_XDP_UDP_SOCKET_H_
#define AETHERGRAPH_XDP_UDP_SOCKET_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/descriptor.h"
#include "engine/os/endpoint.h"

namespace aethergraph {

struct UdpSocket {
  // If `interface` is given, the socket receives only what arrives there.
  static absl::StatusOr<UdpSocket> Bind(Endpoint endpoint,
                                        const std::string& interface = "");
  static absl::StatusOr<UdpSocket> Connect(const Endpoint& endpoint);

  // Returns the MTU of a connected socket's route.
  size_t Mtu() const;
  // What IP and UDP add to a payload.
  size_t header_bytes() const { return endpoint.ipv6() ? 48 : 28; }

  Descriptor descriptor;
  Endpoint endpoint;  // If port 0 was bound, this has the chosen one.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_UDP_SOCKET_H_
