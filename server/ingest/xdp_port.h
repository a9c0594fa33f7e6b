#ifndef AETHERGRAPH_SERVER_INGEST_XDP_PORT_H_
#define AETHERGRAPH_SERVER_INGEST_XDP_PORT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/ingest/datagram_ingest.h"
#include "xdp/udp_socket.h"

namespace aethergraph {

// A UDP port whose datagrams arrive by AF_XDP, which only Linux has.
struct XdpPort {
  struct Options {
    std::string interface;
    uint16_t port = 0;
    // What Open returns if the interface is not loopback.
    absl::Status beyond_loopback;
    size_t buffer_bytes = 0;  // For each queue.
    bool busy_poll = false;
  };

  // Refuses what Open would, as far as that shows without taking the port.
  static absl::Status Check(const Options& options);
  static absl::StatusOr<XdpPort> Open(const Options& options,
                                      IngestMetrics& metrics);

  // Receives the datagrams that the filter passes on to the kernel. It also
  // keeps other programs from binding the port.
  UdpSocket socket;
  // Keeps the filter attached to the interface. It must outlive the queues.
  std::shared_ptr<const void> filter = nullptr;
  std::vector<DatagramIngest::Queue> queues = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_XDP_PORT_H_
