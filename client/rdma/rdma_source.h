#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "client/rdma/rdma_feature_client.h"
#include "client/source.h"

namespace aethergraph {

// The same graph, whose batches get the exported node attributes from
// `features`. One number a node is not worth a read of its own, and still comes
// with the sample. It is an error if that leaves none.
absl::StatusOr<std::shared_ptr<Source>> WithRdmaFeatures(
    std::shared_ptr<Source> graph, std::shared_ptr<RdmaFeatureClient> features,
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
