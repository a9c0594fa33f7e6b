#include "engine/sampling/reader.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "engine/os/process.h"
#include "engine/sampling/changed_nodes.h"
#include "engine/sampling/id_lookups.h"
#include "engine/sampling/lookups.h"
#include "engine/sampling/negatives.h"
#include "engine/sampling/pinsage_sampling.h"
#include "engine/sampling/random_walks.h"
#include "engine/sampling/read_metrics.h"
#include "engine/sampling/temporal_neighbors.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {
namespace {

// Lists the indexes that a query with valid options reads.
std::vector<EdgeOrder> OrdersFor(const SampleQuery& query,
                                 const Schema& schema) {
  const SamplingOptions& options = *query.options;
  std::vector<EdgeOrder> orders;
  if (options.links) orders = OrdersForNegatives(schema, query, *options.links);
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    const auto draws = [&](size_t hop) {
      return options.fanout(type, hop) != 0;
    };
    if (std::ranges::none_of(std::views::iota(size_t{0}, options.hops()),
                             draws)) {
      continue;
    }
    if (options.method == Method::kPinsage) {
      std::ranges::copy(WalkCycle(schema, options, type),
                        std::back_inserter(orders));
    } else {
      orders.push_back(options.OrderOf(schema, type));
    }
  }
  return orders;
}

}  // namespace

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
  if (sample == nullptr) {
    const auto prepare = [&](const auto& typed) {
      if constexpr (requires { PrepareIndexes(snapshot, typed, cancelled); }) {
        return PrepareIndexes(snapshot, typed, cancelled);
      }
      return absl::OkStatus();
    };
    const absl::Status status = std::visit(prepare, query);
    return absl::IsCancelled(status) ? status : absl::OkStatus();
  }
  const SamplingOptions& options = *sample->options;
  const Schema& schema = snapshot.schema();
  const auto is_stored = [&](uint32_t type) {
    return snapshot.HasIndex(type, options.direction);
  };
  const bool is_plain =
      !options.time && !options.weight_attribute &&
      options.method != Method::kPinsage &&
      !(options.links && options.links->pool == NegativePool::kHistorical) &&
      std::ranges::all_of(std::views::iota(size_t{0}, schema.edge_types.size()),
                          is_stored);
  if (is_plain || !options.Check(schema).ok()) return absl::OkStatus();
  for (const EdgeOrder& order : OrdersFor(*sample, schema)) {
    absl::Status status = OrderedEdges::Of(snapshot, order, cancelled).status();
    // Negatives read even a direction that is not kept; see NodeTimes.
    if (absl::IsFailedPrecondition(status) && options.links && order.time &&
        order.direction != options.direction) {
      status =
          snapshot.EdgesEvenIfDerived(order.type, order.direction, cancelled)
              .status();
    }
    if (absl::IsCancelled(status)) return status;
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
