#ifndef AETHERGRAPH_CLIENT_LOADER_H_
#define AETHERGRAPH_CLIENT_LOADER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/prefetcher.h"
#include "client/source.h"
#include "engine/base/random.h"

namespace aethergraph {

struct LoaderOptions {
  SamplingOptions sampling;
  size_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  PrefetchOptions prefetch;
};

// The random seed of one batch of one pass.
constexpr uint64_t BatchSeed(uint64_t seed, uint64_t epoch, uint64_t index) {
  return Substream(seed, epoch, index);
}

// Cuts seed nodes into batches and samples them ahead of the consumer:
//
//   auto pass = loader.Start(seed, epoch);
//   while (auto batch = *pass->Next()) Train(*batch);
//
// Each batch also has kInputIds. Immutable; passes may overlap and outlive it.
class Loader {
 public:
  // Checks the seeds and the options against the graph.
  static absl::StatusOr<Loader> Create(std::shared_ptr<Source> source,
                                       std::vector<int64_t> seeds,
                                       LoaderOptions options,
                                       Cancelled cancelled = NeverCancelled);

  // The number of batches in a pass.
  size_t size() const;

  // The same `seed` and `epoch` give the same bytes, whatever the threads.
  std::unique_ptr<Prefetcher> Start(uint64_t seed, uint64_t epoch) const;

 private:
  struct Plan;
  explicit Loader(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  std::shared_ptr<const Plan> plan_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOADER_H_
