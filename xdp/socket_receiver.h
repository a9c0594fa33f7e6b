#ifndef AETHERGRAPH_XDP_SOCKET_RECEIVER_H_
#define AETHERGRAPH_XDP_SOCKET_RECEIVER_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "xdp/receiver.h"
#include "xdp/udp_socket.h"

namespace aethergraph {

// Reads a bound socket with recvmmsg, and holds up to `buffer_bytes` of
// datagrams, which is at least 1 MiB.
absl::StatusOr<std::unique_ptr<Receiver>> ReceiveFrom(UdpSocket socket,
                                                      size_t buffer_bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_SOCKET_RECEIVER_H_
