#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/remote_source.h"

namespace aethergraph {

// Daemons that serve the same graph, as one source. Each read goes to the one
// with the fewest under way, and on to the next if that one is down, late, busy
// or behind.
//
// If they are a primary and its followers, writes go to whichever is the
// primary, no read is older than an earlier one, and a snapshot outlives its
// daemon.
//
// If some are shards, they must make a complete set. They then get the reads,
// and each row comes from its owner; see docs/shards.md.
//
// Otherwise the source is read-only, and a snapshot stays with its daemon. It
// fails if none answers, or if those that do have different types. A daemon
// that appears or returns later is read only while its types match the others'.
absl::StatusOr<std::shared_ptr<RemoteSource>> ConnectToReplicas(
    const std::vector<std::string>& addresses,
    const ConnectOptions& options = {}, Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_
