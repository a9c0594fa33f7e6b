#ifndef AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// Calls `read` and counts its answer. So a daemon's client has the counters
// that it would have if the graph were its own.
absl::StatusOr<Batch> Counted(const Query& query,
                              absl::FunctionRef<absl::StatusOr<Batch>()> read);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_
