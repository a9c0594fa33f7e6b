// Sampling: one batch, a list of them, or passes over a set of seeds.

#include <numeric>
#include <optional>

#include "client/loader/loader.h"
#include "client/python/native/support.h"
#include "engine/memory/memory.h"
#include "nanobind/stl/array.h"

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
                    const std::shared_ptr<PrefetchStats>& stats) {
  return Run([&](Cancelled cancelled) {
    return Loader::Create(
        source, inputs,
        {.sampling = sampling, .prefetch = {threads, depth, stats}}, cancelled);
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

void BindOptions(nb::module_& module) {
  nb::enum_<Subgraph>(module, "Subgraph")
      .value("DIRECTIONAL", Subgraph::kDirectional)
      .value("BIDIRECTIONAL", Subgraph::kBidirectional)
      .value("INDUCED", Subgraph::kInduced);
  nb::enum_<Negatives>(module, "Negatives")
      .value("NONE", Negatives::kNone)
      .value("BINARY", Negatives::kBinary)
      .value("TRIPLET", Negatives::kTriplet);
  nb::class_<TimeOptions>(module, "TimeOptions")
      .def(nb::init<std::string, bool, bool, std::optional<int64_t>>(),
           "attribute"_a, "latest"_a, "inclusive"_a, "window"_a.none());
  nb::class_<LinkOptions>(module, "LinkOptions")
      .def(nb::init<uint32_t, Negatives, double, bool, bool,
                    std::optional<std::array<uint32_t, 2>>>(),
           "edge_type"_a, "negatives"_a, "amount"_a, "strict"_a,
           "exclude_targets"_a, "end_types"_a.none());
  nb::class_<SamplingOptions>(module, "SamplingOptions")
      .def(nb::init<std::vector<std::vector<int64_t>>, Direction, bool,
                    uint32_t, std::optional<std::vector<std::string>>, bool,
                    Subgraph, std::optional<TimeOptions>,
                    std::optional<std::string>, std::optional<LinkOptions>>(),
           "fanouts"_a, "direction"_a, "replace"_a, "seed_type"_a,
           "attributes"_a.none(), "disjoint"_a, "subgraph"_a, "time"_a.none(),
           "weight_attribute"_a.none(), "links"_a.none());
}

}  // namespace

void BindLoaders(nb::module_& module) {
  BindOptions(module);
  nb::class_<Inputs>(module, "Inputs")
      .def("__init__", MakeInputs, "seeds"_a, "destinations"_a, "times"_a,
           "source_weights"_a.none(), "destination_weights"_a.none());
  nb::class_<Prefetcher>(module, "Prefetcher")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", Next);
  nb::class_<Loader>(module, "Loader")
      .def_static("create", CreateLoader, "source"_a, "sampling"_a, "inputs"_a,
                  "threads"_a, "depth"_a, "stats"_a = nb::none())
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
