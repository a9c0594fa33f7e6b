#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REPLICATED_SNAPSHOT_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REPLICATED_SNAPSHOT_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/replica_set.h"

namespace aethergraph {

// Pins the newest epoch, or that of a tag, on each copy of a graph that
// answers. The result reads from one of them, and from the next if that one is
// lost.
absl::StatusOr<std::shared_ptr<Source>> PinOnCopies(
    const std::shared_ptr<ReplicaSet>& copies,
    const std::optional<std::string>& tag, Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLICATED_SNAPSHOT_H_
