#include "server/ingest/xdp_port.h"

namespace aethergraph {

absl::StatusOr<XdpPort> XdpPort::Open(const Options&, IngestMetrics&) {
  return absl::FailedPreconditionError(
      "this build has no AF_XDP, which needs Linux; --udp takes the same "
      "datagrams");
}

}  // namespace aethergraph
