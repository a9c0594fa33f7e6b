#ifndef AETHERGRAPH_ENGINE_SAMPLING_READER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_READER_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/os/process.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/sampling/sampler.h"

namespace aethergraph {

// Answers queries, for the daemon and for embedded graphs alike. Thread-safe:
// it keeps as many samplers as have been needed at once.
class Reader {
 public:
  absl::StatusOr<Batch> Read(const Snapshot& snapshot, const Query& query,
                             const ReadContext& context);

 private:
  absl::StatusOr<Batch> Sample(const Snapshot& snapshot,
                               const SampleQuery& query,
                               const ReadContext& context);

  std::vector<std::unique_ptr<Sampler>> idle_
      ABSL_GUARDED_BY(ForkSafeMutex<Reader>());
};

inline Description Describe(const Snapshot& snapshot) {
  return {snapshot.schema(), snapshot.epoch(), snapshot.bytes(),
          snapshot.base().on_disk(), snapshot.journal().history()};
}

// Waits until the indexes that a sampling query needs have been built. It fails
// only if it is cancelled, and leaves any other error for Read to report.
absl::Status AwaitIndexes(const Snapshot& snapshot, const Query& query,
                          Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_READER_H_
