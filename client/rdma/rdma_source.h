#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/rdma/rdma_feature_client.h"
#include "client/source.h"

namespace aethergraph {

// A sample whose rows are left to the caller has an array for each attribute
// that it lacks: the node ids to gather, under this prefix and the attribute's
// name.
inline constexpr std::string_view kRowsToGather = "rdma:";

// Returns an error if no attribute of `graph` would come by RDMA.
absl::Status CheckExportsSome(const RdmaFeatureClient& features, Source& graph,
                              Cancelled cancelled);

// Wraps `graph` so that its samples get the node attributes that the daemon
// exports from `features`, by RDMA. An attribute with a single number for each
// node is not worth an RDMA read, and still comes from `graph`. It fails
// as CheckExportsSome does.
//
// A Batch is in the host's memory. A caller that wants the rows on a GPU sets
// `leave_rows`, and gathers them itself.
absl::StatusOr<std::shared_ptr<Source>> WithRdmaFeatures(
    std::shared_ptr<Source> graph, std::shared_ptr<RdmaFeatureClient> features,
    Cancelled cancelled = NeverCancelled, bool leave_rows = false);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_SOURCE_H_
