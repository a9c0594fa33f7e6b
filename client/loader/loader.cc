#include "client/loader/loader.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/q8.h"

namespace aethergraph {
namespace {

// A uniformly random order of 0 to count - 1 (Fisher and Yates, inside out).
std::vector<int64_t> Shuffled(size_t count, Random random) {
  std::vector<int64_t> order(count);
  for (size_t i = 0; i < count; ++i) {
    order[i] = static_cast<int64_t>(i);
    std::swap(order[i], order[random.Below(i + 1)]);
  }
  return order;
}

bool HasQ8(const Schema& schema) {
  return std::ranges::any_of(schema.types(), [&](TypeId type) {
    return std::ranges::contains(schema[type].attributes, DType::kQ8,
                                 &AttributeInfo::dtype);
  });
}

}  // namespace

struct Loader::Plan {
  // Checks the options and settles their defaults. Returns the graph's schema.
  absl::StatusOr<Schema> Prepare(Cancelled cancelled) {
    if (options.batch_size == 0) {
      return Invalid("batch_size must be at least 1");
    }
    AG_RETURN_IF_ERROR(options.prefetch.Check());
    AG_ASSIGN_OR_RETURN(Description graph, source->Describe(cancelled));
    // With twice the threads, one samples while another waits for its reads.
    if ((graph.on_disk || source->waits()) && options.prefetch.threads == 0) {
      options.prefetch.threads = 2 * PrefetchOptions::DefaultThreads();
    }
    if (!options.keep_q8 && HasQ8(graph.schema)) {
      AG_ASSIGN_OR_RETURN(pool, BlockPool::Create(options.pool_bytes));
    }
    return std::move(graph.schema);
  }

  absl::StatusOr<Batch> Make(std::span<const int64_t> positions,
                             uint64_t random_seed, Cancelled cancelled) const {
    AG_ASSIGN_OR_RETURN(Batch batch, read(positions, random_seed, cancelled));
    for (Field& field : batch.fields) {
      if (options.keep_q8 || field.array.dtype != DType::kQ8) continue;
      AG_ASSIGN_OR_RETURN(field.array, Dequantize(field.array, pool.get()));
    }
    return batch;
  }

  std::shared_ptr<Source> source;
  LoaderOptions options;
  size_t count = 0;  // The number of inputs.
  // Reads the batch for the inputs at some positions, with a random seed.
  std::function<absl::StatusOr<Batch>(std::span<const int64_t>, uint64_t,
                                      Cancelled)>
      read = nullptr;
  std::unique_ptr<BlockPool> pool = nullptr;  // Set if there are rows to widen.
};

absl::StatusOr<Loader> Loader::Create(std::shared_ptr<Source> source,
                                      Inputs inputs, LoaderOptions options,
                                      Cancelled cancelled) {
  auto plan = std::make_shared<Plan>(std::move(source), std::move(options),
                                     inputs.seeds.size());
  AG_ASSIGN_OR_RETURN(const Schema schema, plan->Prepare(cancelled));
  const SamplingOptions& sampling = plan->options.sampling;
  AG_RETURN_IF_ERROR(inputs.Check(sampling, schema));
  if (sampling.time || sampling.weight_attribute) {
    AG_RETURN_IF_ERROR(
        plan->source->Read(SampleQuery{&sampling, {}}, cancelled).status());
  }
  plan->read = std::bind_front(&Inputs::Sample, std::move(inputs),
                               std::ref(*plan->source), std::cref(sampling));
  return Loader(std::move(plan));
}

absl::StatusOr<Loader> Loader::CreateForQuery(std::shared_ptr<Source> source,
                                              QueryInputs inputs,
                                              LoaderOptions options,
                                              Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const size_t count, inputs.Count());
  auto plan =
      std::make_shared<Plan>(std::move(source), std::move(options), count);
  AG_RETURN_IF_ERROR(plan->Prepare(cancelled).status());
  plan->read = std::bind_front(&QueryInputs::Read, std::move(inputs),
                               std::ref(*plan->source));
  return Loader(std::move(plan));
}

Schedule Schedule::Of(size_t count, const LoaderOptions& options, uint64_t seed,
                      uint64_t epoch) {
  Schedule schedule;
  if (options.shuffle) {
    schedule.order = Shuffled(count, Random(Substream(seed, epoch)));
  }
  for (size_t begin = 0; begin < count; begin += options.batch_size) {
    const size_t size = std::min(options.batch_size, count - begin);
    if (options.drop_last && size < options.batch_size) break;
    schedule.ends.push_back(static_cast<int64_t>(begin + size));
  }
  return schedule;
}

std::unique_ptr<Prefetcher> Loader::Start(uint64_t seed, uint64_t epoch) const {
  return Start(seed, epoch,
               Schedule::Of(plan_->count, plan_->options, seed, epoch));
}

std::unique_ptr<Prefetcher> Loader::Start(uint64_t seed, uint64_t epoch,
                                          Schedule schedule) const {
  const size_t count = schedule.ends.size();
  auto make = [plan = plan_, seed, epoch, schedule = std::move(schedule)](
                  size_t index, Cancelled cancelled) -> absl::StatusOr<Batch> {
    const auto& [order, ends, first_index] = schedule;
    const int64_t begin = index == 0 ? 0 : ends[index - 1];
    if (begin < 0 || ends[index] < begin ||
        std::cmp_greater(ends[index],
                         order.empty() ? plan->count : order.size())) {
      return Invalid("batch ", index,
                     " does not lie within the schedule's order");
    }
    std::vector<int64_t> positions(ends[index] - begin);
    for (int64_t i = begin; int64_t& position : positions) {
      position = order.empty() ? i++ : order[i++];
    }
    return plan->Make(positions, BatchSeed(seed, epoch, first_index + index),
                      cancelled);
  };
  return std::make_unique<Prefetcher>(count, std::move(make),
                                      plan_->options.prefetch);
}

}  // namespace aethergraph
