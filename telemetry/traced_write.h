#ifndef AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_
#define AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_

#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "telemetry/tracing.h"

namespace aethergraph {

// Calls `write` under the span of a commit. `operations` is read afterwards,
// when a batch that is made in the writer's turn has its size.
absl::StatusOr<WriteResult> Traced(const auto& write,
                                   const size_t& operations) {
  Span span("commit");
  absl::StatusOr<WriteResult> result = write();
  span.Set("aethergraph.operations", operations);
  span.Record(result.status());
  if (result.ok()) span.Set("aethergraph.epoch", result->epoch);
  return result;
}

// How the daemon writes a whole batch, wherever that came from.
inline absl::StatusOr<WriteResult> TracedWrite(Store& store,
                                               const WriteBatch& batch) {
  return Traced([&] { return store.Write(batch); }, batch.operations.size());
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_TRACED_WRITE_H_
