#ifndef AETHERGRAPH_ENGINE_SAMPLING_READER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_READER_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/os/process.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/sampling/sampler.h"
#include "engine/sampling/stepper.h"

namespace aethergraph {

// Answers queries, for the daemon and for embedded graphs alike. Thread-safe:
// it keeps working memory for as many queries as have run at once.
class Reader {
 public:
  absl::StatusOr<Batch> Read(const Snapshot& snapshot, const Query& query,
                             const ReadContext& context);

 private:
  // The working memory of one query at a time.
  struct Worker {
    Sampler sampler;
    Stepper stepper;
  };

  // Returns `work(worker)` for an idle worker.
  absl::StatusOr<Batch> WithWorker(
      absl::FunctionRef<absl::StatusOr<Batch>(Worker&)> work);

  std::vector<std::unique_ptr<Worker>> idle_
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
