#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "client/rdma/rdma_feature_client.h"
#include "client/source.h"

namespace aethergraph {

// Wraps `graph` so that its samples get the node attributes that the daemon
// exports from `features`, by RDMA. An attribute with a single number for each
// node is not worth an RDMA read, and still comes from `graph`. Returns an
// error if no attribute would come by RDMA.
absl::StatusOr<std::shared_ptr<Source>> WithRdmaFeatures(
    std::shared_ptr<Source> graph, std::shared_ptr<RdmaFeatureClient> features,
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
