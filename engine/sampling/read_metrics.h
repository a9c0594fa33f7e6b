#ifndef AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// Calls `read`, which answers `query`, and records the answer in the metrics of
// sampling and gathering. A daemon's client calls this too, so that it has the
// same metrics as it would with an embedded graph.
absl::StatusOr<Batch> Counted(const Query& query,
                              absl::FunctionRef<absl::StatusOr<Batch>()> read);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_READ_METRICS_H_
