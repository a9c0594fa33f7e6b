#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/remote_source.h"

namespace aethergraph {

// Daemons that serve the same graph, as one read-only source. Each read goes to
// the one with the fewest under way, and on to the next if that one is down,
// late, busy or behind. A snapshot stays with the daemon that pinned it.
//
// Fails if none answers, or if those that do have different types. A daemon
// that appears or returns later is read only while its types match the others'.
absl::StatusOr<std::shared_ptr<RemoteSource>> ConnectToReplicas(
    const std::vector<std::string>& addresses,
    const ConnectOptions& options = {}, Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLICAS_H_
