#include "engine/sampling/reader.h"

#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "engine/os/process.h"
#include "engine/sampling/changed_nodes.h"
#include "engine/sampling/id_lookups.h"
#include "engine/sampling/lookups.h"
#include "engine/sampling/read_metrics.h"

namespace aethergraph {

absl::StatusOr<Batch> Reader::Read(const Snapshot& snapshot, const Query& query,
                                   const ReadContext& context) {
  return Counted(query, [&] {
    return std::visit(absl::Overload{
                          [&](const SampleQuery& sample) {
                            return Sample(snapshot, sample, context);
                          },
                          [&](const auto& lookup) {
                            return LookUp(snapshot, lookup, context);
                          },
                      },
                      query);
  });
}

absl::StatusOr<Batch> Reader::Sample(const Snapshot& snapshot,
                                     const SampleQuery& query,
                                     const ReadContext& context) {
  MutexLock lock(ForkSafeMutex<Reader>());
  if (idle_.empty()) idle_.push_back(std::make_unique<Sampler>());
  std::unique_ptr<Sampler> sampler = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();

  absl::StatusOr<Batch> batch = sampler->Sample(snapshot, query, context);

  lock.lock();
  idle_.push_back(std::move(sampler));
  return batch;
}

}  // namespace aethergraph
