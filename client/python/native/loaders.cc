// Sampling: one batch, a list of them, or passes over a set of seeds.

#include <optional>

#include "client/loader.h"
#include "client/python/native/support.h"

namespace aethergraph::python {
namespace {

nb::tuple Sample(Source& source, const SamplingOptions& options, const Ids& ids,
                 uint64_t seed, uint64_t index) {
  const std::vector<int64_t> seeds = Copy(ids);
  return ToPython(Run([&](Cancelled cancelled) {
    return source.Read(SampleQuery{&options, seeds, BatchSeed(seed, 0, index)},
                       cancelled);
  }));
}

// As calls of Sample from `first_index` on, but in parallel.
std::unique_ptr<Prefetcher> SampleEach(const std::shared_ptr<Source>& source,
                                       const SamplingOptions& options,
                                       const std::vector<Ids>& ids,
                                       uint64_t seed, uint64_t first_index,
                                       size_t threads) {
  const PrefetchOptions prefetch = {.threads = threads};
  Unwrap(prefetch.Check());
  std::vector<std::vector<int64_t>> seeds(ids.size());
  std::ranges::transform(ids, seeds.begin(), Copy);
  auto make = [=, seeds = std::move(seeds)](size_t i, Cancelled cancelled) {
    return source->Read(
        SampleQuery{&options, seeds[i], BatchSeed(seed, 0, first_index + i)},
        cancelled);
  };
  return std::make_unique<Prefetcher>(ids.size(), std::move(make), prefetch);
}

Loader CreateLoader(const std::shared_ptr<Source>& source,
                    const SamplingOptions& sampling, const Ids& ids,
                    size_t batch_size, bool shuffle, bool drop_last,
                    size_t threads, size_t depth) {
  std::vector<int64_t> seeds = Copy(ids);
  return Run([&](Cancelled cancelled) {
    return Loader::Create(
        source, std::move(seeds),
        {sampling, batch_size, shuffle, drop_last, {threads, depth}},
        cancelled);
  });
}

nb::tuple Next(Prefetcher& pass) {
  const std::optional<Batch> batch =
      Run([&](Cancelled cancelled) { return pass.Next(cancelled); });
  if (!batch) throw nb::stop_iteration();
  return ToPython(*batch);
}

}  // namespace

void BindLoaders(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<SamplingOptions>(module, "SamplingOptions")
      .def(nb::init<std::vector<std::vector<int64_t>>, Direction, bool,
                    uint32_t, std::optional<std::vector<std::string>>>(),
           "fanouts"_a, "direction"_a, "replace"_a, "seed_type"_a,
           "attributes"_a.none());

  nb::class_<Prefetcher>(module, "Prefetcher")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", Next);

  nb::class_<Loader>(module, "Loader")
      .def_static("create", CreateLoader)
      .def("__len__", &Loader::size)
      .def("start", &Loader::Start, nb::call_guard<WithoutGil>());

  module.def("sample", Sample);
  module.def("sample_each", SampleEach);
}

}  // namespace aethergraph::python
