#include "client/loader.h"

#include <algorithm>
#include <string>
#include <utility>

#include "engine/base/memory.h"
#include "engine/base/status.h"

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

}  // namespace

struct Loader::Plan {
  // `order` is empty for the seeds' own.
  absl::StatusOr<Batch> Sample(std::span<const int64_t> order, size_t index,
                               uint64_t random_seed,
                               Cancelled cancelled) const {
    const size_t begin = index * options.batch_size;
    std::vector<int64_t> chosen(
        std::min(options.batch_size, seeds.size() - begin));
    AG_ASSIGN_OR_RETURN(const Buffer positions,
                        AllocateFor<int64_t>(chosen.size()));
    for (size_t i = 0; i < chosen.size(); ++i) {
      const int64_t position =
          order.empty() ? static_cast<int64_t>(begin + i) : order[begin + i];
      positions.As<int64_t>()[i] = position;
      chosen[i] = seeds[position];
    }
    AG_ASSIGN_OR_RETURN(
        Batch batch,
        source->Read(SampleQuery{&options.sampling, chosen, random_seed},
                     cancelled));
    batch.fields.push_back(
        {.type = {Kind::kNode, options.sampling.seed_type},
         .name = std::string(kInputIds),
         .array = {DType::kInt64, {chosen.size()}, positions}});
    return batch;
  }

  std::shared_ptr<Source> source;
  std::vector<int64_t> seeds;
  LoaderOptions options;
};

absl::StatusOr<Loader> Loader::Create(std::shared_ptr<Source> source,
                                      std::vector<int64_t> seeds,
                                      LoaderOptions options,
                                      Cancelled cancelled) {
  if (options.batch_size == 0) return Invalid("batch_size must be at least 1");
  AG_RETURN_IF_ERROR(options.prefetch.Check());
  AG_ASSIGN_OR_RETURN(const Description graph, source->Describe(cancelled));
  AG_RETURN_IF_ERROR(options.sampling.Check(graph.schema));
  AG_RETURN_IF_ERROR(
      CheckIds(seeds, graph.schema.node_types[options.sampling.seed_type].count,
               "seed"));
  return Loader(std::make_shared<const Plan>(
      std::move(source), std::move(seeds), std::move(options)));
}

size_t Loader::size() const {
  const size_t count = plan_->seeds.size();
  const LoaderOptions& options = plan_->options;
  return count / options.batch_size +
         (!options.drop_last && count % options.batch_size != 0 ? 1 : 0);
}

std::unique_ptr<Prefetcher> Loader::Start(uint64_t seed, uint64_t epoch) const {
  auto make = [plan = plan_, seed, epoch,
               order =
                   Shuffled(plan_->options.shuffle ? plan_->seeds.size() : 0,
                            Random(Substream(seed, epoch)))](
                  size_t index, Cancelled cancelled) {
    return plan->Sample(order, index, BatchSeed(seed, epoch, index), cancelled);
  };
  return std::make_unique<Prefetcher>(size(), std::move(make),
                                      plan_->options.prefetch);
}

}  // namespace aethergraph
