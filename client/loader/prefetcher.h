#ifndef AETHERGRAPH_CLIENT_LOADER_PREFETCHER_H_
#define AETHERGRAPH_CLIENT_LOADER_PREFETCHER_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/os/process.h"
#include "engine/sampling/batch.h"

namespace aethergraph {

// Totals for all the passes that share this object. A hit is a batch that was
// ready when asked for.
struct PrefetchStats {
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> misses = 0;
  std::atomic<double> wait_seconds = 0;
};

struct PrefetchOptions {
  static constexpr size_t kMaxThreads = 256;
  static constexpr size_t kMaxDepth = 1024;

  // Returns one for each core, but at most eight, since memory bandwidth is
  // then the limit.
  static size_t DefaultThreads() { return std::min(AvailableCores(), 8); }

  size_t threads = 0;  // Zero for the default.
  size_t depth = 2;    // Batches made ahead, for each thread.

  std::shared_ptr<PrefetchStats> stats = nullptr;

  absl::Status Check() const;
};

// Makes batches 0 to count - 1 on threads of its own, a bounded number ahead of
// the consumer, and yields them in order. Destroying it cancels what is under
// way. A lone batch is made by the thread that asks for it, since starting
// another can take longer than a small batch does.
class Prefetcher {
 public:
  using Make =
      std::function<absl::StatusOr<Batch>(size_t index, Cancelled cancelled)>;

  // `options` must have passed their Check.
  Prefetcher(size_t count, Make make, const PrefetchOptions& options);
  ~Prefetcher();

  // Returns nullopt after the last batch. An error stands in for its batch, and
  // the ones after it still come. Cancelling the wait skips none.
  absl::StatusOr<std::optional<Batch>> Next(
      Cancelled cancelled = NeverCancelled);

 private:
  class Workers;

  const HomeProcess home_;
  absl::Status started_;
  std::unique_ptr<Workers> workers_;  // Null if they could not all start.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOADER_PREFETCHER_H_
