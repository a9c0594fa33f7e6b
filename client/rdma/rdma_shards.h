#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_SHARDS_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_SHARDS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/rdma/rdma_feature_client.h"

namespace aethergraph {

// Returns a client that reads each row from the shard that owns it, straight to
// its place in the result. `addresses` are as for ConnectToReplicas, and must
// hold a complete set of shards. It reads the replicas that answer now.
absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> ConnectRdmaToShards(
    const std::vector<std::string>& addresses, const RdmaOptions& options = {},
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_SHARDS_H_
