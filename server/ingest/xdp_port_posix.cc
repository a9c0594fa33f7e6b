#include "server/ingest/xdp_port.h"

namespace aethergraph {

absl::Status XdpPort::Check(const Options&) {
  return absl::FailedPreconditionError(
      "this build has no AF_XDP, which needs Linux; --udp takes the same "
      "datagrams");
}

absl::StatusOr<XdpPort> XdpPort::Open(const Options& options, IngestMetrics&) {
  return Check(options);
}

}  // namespace aethergraph
