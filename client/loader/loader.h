#ifndef AETHERGRAPH_CLIENT_LOADER_LOADER_H_
#define AETHERGRAPH_CLIENT_LOADER_LOADER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loader/inputs.h"
#include "client/loader/prefetcher.h"
#include "client/source.h"
#include "engine/base/random.h"
#include "engine/memory/block_pool.h"

namespace aethergraph {

struct LoaderOptions {
  SamplingOptions sampling;
  size_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  PrefetchOptions prefetch;
  // Attributes that are stored as q8 come as float32, unless this is set, as by
  // a consumer that widens them on a GPU.
  bool keep_q8 = false;
  size_t pool_bytes = kDefaultPoolBytes;  // For the widened rows.
};

// The random seed of one batch of one pass.
constexpr uint64_t BatchSeed(uint64_t seed, uint64_t epoch, uint64_t index) {
  return Substream(seed, epoch, index);
}

// Which inputs make up each batch of one pass.
struct Schedule {
  // Schedules `count` inputs. The batch size is at least 1.
  static Schedule Of(size_t count, const LoaderOptions& options, uint64_t seed,
                     uint64_t epoch);

  // Positions in the inputs, or empty for their own order.
  std::vector<int64_t> order;
  std::vector<int64_t> ends;  // Where each batch ends in `order`.
  // Batch i draws from the stream `first_index + i`, so that a pass can be
  // made in parts: by several processes, or before and after a restart.
  uint64_t first_index = 0;
};

// Cuts inputs into batches, and reads them from a graph ahead of the consumer:
//
//   auto pass = loader.Start(seed, epoch);
//   while (auto batch = *pass->Next()) Train(*batch);
//
// Each batch also has kInputIds. Immutable; passes may overlap and outlive it.
class Loader {
 public:
  // Checks the inputs and the options against the graph, and has it build the
  // indexes that times or weights need.
  static absl::StatusOr<Loader> Create(std::shared_ptr<Source> source,
                                       Inputs inputs, LoaderOptions options,
                                       Cancelled cancelled = NeverCancelled);

  // Makes a loader for any other query. `options.sampling` is unused.
  static absl::StatusOr<Loader> CreateForQuery(
      std::shared_ptr<Source> source, QueryInputs inputs, LoaderOptions options,
      Cancelled cancelled = NeverCancelled);

  // The same `seed` and `epoch` give the same bytes, whatever the threads.
  std::unique_ptr<Prefetcher> Start(uint64_t seed, uint64_t epoch) const;
  std::unique_ptr<Prefetcher> Start(uint64_t seed, uint64_t epoch,
                                    Schedule schedule) const;

 private:
  struct Plan;

  explicit Loader(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  std::shared_ptr<const Plan> plan_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_LOADER_LOADER_H_
