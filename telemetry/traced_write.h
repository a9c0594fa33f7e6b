#ifndef AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_
#define AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_

#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "telemetry/tracing.h"

namespace aethergraph {

// How the daemon writes, wherever the batch came from.
inline absl::StatusOr<WriteResult> TracedWrite(Store& store,
                                               const WriteBatch& batch) {
  Span span("commit");
  span.Set("aethergraph.operations", batch.operations.size());
  absl::StatusOr<WriteResult> result = store.Write(batch);
  span.Record(result.status());
  if (result.ok()) span.Set("aethergraph.epoch", result->epoch);
  return result;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_
