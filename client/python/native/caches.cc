// Feature caches, in this process's memory or on a device that Python drives,
// and the copies to that device.

#include <bit>
#include <set>
#include <utility>

#include "client/cache/cached_source.h"
#include "client/cache/device_queue.h"
#include "client/cache/host_memory.h"
#include "client/python/native/support.h"
#include "client/rdma/rdma_feature_client.h"
#include "client/transport/local_source.h"
#include "cuda/pool_uploader.h"
#include "engine/base/status.h"
#include "nanobind/stl/set.h"

namespace aethergraph::python {
namespace {

using nb::literals::operator""_a;
using Step = DeviceQueue::Step;

std::shared_ptr<FeatureCache> MakeCache(
    std::optional<uint64_t> budget, const std::shared_ptr<DeviceQueue>& queue,
    size_t pool_bytes) {
  std::shared_ptr<CacheMemory> memory = queue;
  if (memory == nullptr) memory = std::make_shared<HostMemory>();
  return std::make_shared<FeatureCache>(budget.value_or(UINT64_MAX),
                                        std::move(memory),
                                        Unwrap(BlockPool::Create(pool_bytes)));
}

RdmaRead ReadBy(const std::shared_ptr<RdmaFeatureClient>& client) {
  if (client == nullptr) return nullptr;
  return [client](std::string_view node_type, std::string_view attribute,
                  std::span<const int64_t> ids,
                  Cancelled cancelled) -> absl::StatusOr<std::optional<Array>> {
    if (!client->Exports(node_type, attribute)) return std::nullopt;
    AG_ASSIGN_OR_RETURN(GatheredRows rows,
                        client->Gather(ids, {attribute, node_type}, cancelled));
    return std::move(rows.array);
  };
}

std::shared_ptr<Source> Wrap(const std::shared_ptr<FeatureCache>& cache,
                             const std::shared_ptr<Source>& graph,
                             const std::shared_ptr<CacheStats>& stats,
                             const std::shared_ptr<RdmaFeatureClient>& rdma) {
  return WithFeatureCache(graph, cache, stats, ReadBy(rdma));
}

std::set<std::string> NamesToCache(Source& source) {
  const Description graph =
      Run([&](Cancelled cancelled) { return source.Describe(cancelled); });
  Unwrap(CheckHasHistory(graph));
  return CachedAttributes(graph.schema);
}

nb::tuple ReadStats(const CacheStats& stats) {
  return nb::make_tuple(stats.hits.load(), stats.misses.load());
}

// Where our own way to the driver fails, torch's may still work.
bool Upload(PoolUploader& uploader, int ordinal, uintptr_t from, size_t size,
            uintptr_t to, uintptr_t stream) {
  return Run([&](Cancelled) -> absl::StatusOr<bool> {
    const absl::StatusOr<const Gpu*> gpu = Gpu::Get(ordinal);
    if (!gpu.ok()) return false;
    return uploader.Upload(**gpu, {std::bit_cast<const std::byte*>(from), size},
                           std::bit_cast<std::byte*>(to),
                           std::bit_cast<Cuda::Stream*>(stream));
  });
}

void BindSteps(nb::module_& module) {
  nb::enum_<Step::Action>(module, "CacheAction")
      .value("RESIZE", Step::Action::kResize)
      .value("WRITE", Step::Action::kWrite)
      .value("READ", Step::Action::kRead);
  nb::class_<Step>(module, "CacheStep")
      .def_ro("action", &Step::action)
      .def_ro("table", &Step::table)
      .def_ro("row_bytes", &Step::row_bytes)
      .def_ro("number", &Step::number)
      .def("slots", [](const Step& step) { return ToPython(step.slots); })
      .def("rows", [](const Step& step) { return ToPython(step.rows); })
      .def_prop_ro("awaited",
                   [](const Step& step) { return !step.reader.expired(); });
  nb::class_<DeviceQueue>(module, "DeviceQueue")
      .def(nb::init<>())
      .def("take_steps_for", &DeviceQueue::TakeStepsFor);
  module.attr("CACHED_PREFIX") = kCachedPrefix;
}

}  // namespace

void BindCaches(nb::module_& module) {
  BindSteps(module);
  nb::class_<CacheStats>(module, "CacheStats")
      .def(nb::init<uint64_t, uint64_t>())
      .def("read", ReadStats);
  nb::class_<FeatureCache>(module, "FeatureCache")
      .def_static("create", MakeCache, "budget"_a.none(), "queue"_a.none(),
                  "pool_bytes"_a)
      .def("wrap", Wrap, "graph"_a, "stats"_a, "rdma"_a.none())
      .def("stats",
           [](const FeatureCache& cache) { return ReadStats(cache.stats()); })
      .def("bytes", [](const FeatureCache& cache) {
        const WithoutGil released;
        return cache.bytes();
      });
  module.def("cached_attributes", NamesToCache);
  module.def("with_own_pool", [](const Source& local, size_t pool_bytes) {
    return Unwrap(WithOwnPool(local, pool_bytes));
  });
  nb::class_<PoolUploader>(module, "PoolUploader", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def("upload", Upload);
}

}  // namespace aethergraph::python
