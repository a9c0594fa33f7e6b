#include "engine/sampling/reader.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <variant>

#include "engine/os/process.h"
#include "engine/sampling/changed_nodes.h"
#include "engine/sampling/id_lookups.h"
#include "engine/sampling/lookups.h"
#include "engine/sampling/random_walks.h"
#include "engine/sampling/read_metrics.h"
#include "engine/sampling/temporal_neighbors.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

absl::StatusOr<Batch> Reader::Read(const Snapshot& snapshot, const Query& query,
                                   const ReadContext& context) {
  const auto answer = [&]<class Typed>(const Typed& typed) {
    if constexpr (std::same_as<Typed, SampleQuery>) {
      return WithWorker([&](Worker& worker) {
        return worker.sampler.Sample(snapshot, typed, context);
      });
    } else if constexpr (requires { LookUp(snapshot, typed, context); }) {
      return LookUp(snapshot, typed, context);
    } else {
      return WithWorker([&](Worker& worker) {
        return LookUp(snapshot, typed, context, worker.stepper);
      });
    }
  };
  return Counted(query, [&] { return std::visit(answer, query); });
}

absl::StatusOr<Batch> Reader::WithWorker(
    absl::FunctionRef<absl::StatusOr<Batch>(Worker&)> work) {
  MutexLock lock(ForkSafeMutex<Reader>());
  if (idle_.empty()) idle_.push_back(std::make_unique<Worker>());
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();

  absl::StatusOr<Batch> batch = work(*worker);

  lock.lock();
  idle_.push_back(std::move(worker));
  return batch;
}

absl::Status AwaitIndexes(const Snapshot& snapshot, const Query& query,
                          Cancelled cancelled) {
  const auto* const sample = std::get_if<SampleQuery>(&query);
  if (sample == nullptr) return absl::OkStatus();
  const SamplingOptions& options = *sample->options;
  const Schema& schema = snapshot.schema();
  const auto types = std::views::iota(size_t{0}, schema.edge_types.size());
  const auto is_stored = [&](uint32_t type) {
    return !options.time && !options.weight_attribute &&
           snapshot.HasIndex(type, options.direction);
  };
  if (std::ranges::all_of(types, is_stored) || !options.Check(schema).ok()) {
    return absl::OkStatus();
  }
  for (const uint32_t type : types) {
    const auto draws = [&](size_t hop) {
      return options.fanout(type, hop) != 0;
    };
    if (std::ranges::none_of(std::views::iota(size_t{0}, options.hops()),
                             draws)) {
      continue;
    }
    const auto edges =
        OrderedEdges::Of(snapshot, options.OrderOf(schema, type), cancelled);
    if (absl::IsCancelled(edges.status())) return edges.status();
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
