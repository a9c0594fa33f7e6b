#ifndef AETHERGRAPH_CLIENT_RDMA_OWN_POOL_H_
#define AETHERGRAPH_CLIENT_RDMA_OWN_POOL_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "client/rdma/rdma_feature_client.h"

namespace aethergraph {

// Returns a client that shares the connections and the counts of `client`, but
// gathers to the host into a pool that nobody else uses. Its owner may then pin
// that pool for a GPU.
absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> WithOwnPool(
    std::shared_ptr<RdmaFeatureClient> client, size_t pool_bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_OWN_POOL_H_
