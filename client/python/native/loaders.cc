// Sampling: one batch, a list of them, or passes over a set of seeds.

#include <numeric>
#include <optional>

#include "client/loader/loader.h"
#include "client/python/native/fields.h"
#include "client/python/native/support.h"
#include "engine/memory/memory.h"

namespace aethergraph::python {
namespace {

using nb::literals::operator""_a;
using Weights =
    nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

NodeWeights ToNodeWeights(const std::optional<Weights>& weights) {
  return weights ? Unwrap(NodeWeights::Of({weights->data(), weights->size()}))
                 : NodeWeights();
}

void MakeInputs(Inputs* self, const Ids& seeds, const Ids& destinations,
                const Ids& times, const std::optional<Weights>& source_weights,
                const std::optional<Weights>& destination_weights) {
  new (self)
      Inputs{Copy(seeds), Copy(destinations), Copy(times),
             ToNodeWeights(source_weights), ToNodeWeights(destination_weights)};
}

absl::StatusOr<Batch> SampleAll(Source& source, const SamplingOptions& options,
                                const Inputs& inputs, uint64_t random_seed,
                                Cancelled cancelled) {
  std::vector<int64_t> positions(inputs.seeds.size());
  std::ranges::iota(positions, 0);
  return inputs.Sample(source, options, positions, random_seed, cancelled);
}

nb::tuple Sample(Source& source, const SamplingOptions& options,
                 const Inputs& inputs, uint64_t seed, uint64_t epoch,
                 uint64_t index) {
  return ToPython(Run([&](Cancelled cancelled) {
    return SampleAll(source, options, inputs, BatchSeed(seed, epoch, index),
                     cancelled);
  }));
}

// As calls of Sample from `first_index` on, but in parallel.
std::unique_ptr<Prefetcher> SampleEach(const std::shared_ptr<Source>& source,
                                       const SamplingOptions& options,
                                       std::vector<Inputs> inputs,
                                       uint64_t seed, uint64_t first_index,
                                       size_t threads) {
  const PrefetchOptions prefetch = {.threads = threads};
  Unwrap(prefetch.Check());
  const size_t count = inputs.size();
  auto make = [=, inputs = std::move(inputs)](size_t i, Cancelled cancelled) {
    return SampleAll(*source, options, inputs[i],
                     BatchSeed(seed, 0, first_index + i), cancelled);
  };
  AdoptTraceParent();
  return std::make_unique<Prefetcher>(count, std::move(make), prefetch);
}

Loader CreateLoader(const std::shared_ptr<Source>& source,
                    const SamplingOptions& sampling, const Inputs& inputs,
                    size_t threads, size_t depth,
                    const std::shared_ptr<PrefetchStats>& stats, bool keep_q8,
                    size_t pool_bytes) {
  return Run([&](Cancelled cancelled) {
    return Loader::Create(source, inputs,
                          {.sampling = sampling,
                           .prefetch = {threads, depth, stats},
                           .keep_q8 = keep_q8,
                           .pool_bytes = pool_bytes},
                          cancelled);
  });
}

nb::tuple IdsToPython(const std::vector<int64_t>& values) {
  return ToPython(Array{DType::kInt64,
                        {values.size()},
                        Unwrap(CopyOf(std::as_bytes(std::span(values))))});
}

nb::tuple MakeSchedule(size_t count, size_t batch_size, bool shuffle,
                       bool drop_last, uint64_t seed, uint64_t epoch) {
  const Schedule schedule = Schedule::Of(
      count, {{}, batch_size, shuffle, drop_last, {}}, seed, epoch);
  return nb::make_tuple(IdsToPython(schedule.order),
                        IdsToPython(schedule.ends));
}

nb::tuple Next(Prefetcher& pass) {
  const std::optional<Batch> batch =
      Run([&](Cancelled cancelled) { return pass.Next(cancelled); });
  if (!batch) throw nb::stop_iteration();
  return ToPython(*batch);
}

void MakeOptions(SamplingOptions* self, const nb::kwargs& fields) {
  SamplingOptions options;
  FieldFiller().Fill(options, fields);
  new (self) SamplingOptions(std::move(options));
}

}  // namespace

void BindLoaders(nb::module_& module) {
  nb::class_<SamplingOptions>(module, "SamplingOptions")
      .def("__init__", MakeOptions);
  nb::class_<Inputs>(module, "Inputs")
      .def("__init__", MakeInputs, "seeds"_a, "destinations"_a, "times"_a,
           "source_weights"_a.none(), "destination_weights"_a.none());
  nb::class_<Prefetcher>(module, "Prefetcher")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", Next);
  nb::class_<Loader>(module, "Loader")
      .def_static("create", CreateLoader, "source"_a, "sampling"_a, "inputs"_a,
                  "threads"_a, "depth"_a, "stats"_a = nb::none(),
                  "keep_q8"_a = false, "pool_bytes"_a = kDefaultPoolBytes)
      .def("start", [](const Loader& loader, uint64_t seed, uint64_t epoch,
                       const Ids& order, const Ids& ends, uint64_t first) {
        AdoptTraceParent();
        return loader.Start(seed, epoch, {Copy(order), Copy(ends), first});
      });
  module.def("schedule", MakeSchedule);
  module.def("sample", Sample);
  module.def("sample_each", SampleEach);
}

}  // namespace aethergraph::python
