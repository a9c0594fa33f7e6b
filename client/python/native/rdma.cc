// Bindings for gathering by RDMA, and for testing its stages without a card.

#include <bit>
#include <memory>
#include <optional>

#include "absl/strings/str_split.h"
#include "client/python/native/dlpack.h"
#include "client/python/native/support.h"
#include "client/rdma/own_pool.h"
#include "client/rdma/rdma_feature_client.h"
#include "client/rdma/rdma_shards.h"
#include "client/rdma/rdma_source.h"
#include "engine/base/status.h"
#include "engine/memory/q8.h"
#include "rdma/gpu_compactor.h"
#include "rdma/gpu_stage.h"
#include "rdma/host_stage.h"

namespace aethergraph::python {
namespace {

std::shared_ptr<RdmaFeatureClient> Connect(
    const std::string& address, const std::string& device,
    std::optional<int> port, std::optional<int> gid_index,
    std::optional<int> mtu, double timeout, size_t retries, size_t pool_bytes,
    const Credentials& credentials, int traffic_class, int service_level,
    bool relaxed_ordering, size_t queue_pairs, std::optional<bool> gpu_direct,
    size_t local_rank) {
  const RdmaOptions options = {{device,
                                port,
                                gid_index,
                                mtu,
                                {traffic_class, service_level},
                                relaxed_ordering},
                               absl::Seconds(timeout),
                               retries,
                               pool_bytes,
                               credentials,
                               queue_pairs,
                               {gpu_direct, local_rank}};
  return Run([&](Cancelled cancelled) {
    return address.contains(',')
               ? ConnectRdmaToShards(absl::StrSplit(address, ','), options,
                                     cancelled)
               : RdmaFeatureClient::Connect(address, options, cancelled);
  });
}

// Wraps `allocate(dtype, shape)`, which returns an address. What it raises
// passes through the gather. `allocate` may be None, and must outlive the
// result.
RowAllocator ToAllocator(nb::handle allocate) {
  if (allocate.is_none()) return nullptr;
  return [allocate](DType dtype,
                    const Shape& shape) -> absl::StatusOr<std::byte*> {
    const nb::gil_scoped_acquire gil;
    const nb::object address =
        allocate(NameOf(dtype), std::vector(shape.begin(), shape.end()));
    return std::bit_cast<std::byte*>(nb::cast<uintptr_t>(address));
  };
}

GatheredRows Gather(RdmaFeatureClient& client, const Ids& ids,
                    const std::string& name, const std::string& node_type,
                    int gpu, nb::handle allocate) {
  Unwrap(RdmaFeatureClient::CheckCount(ids.size()));  // Before they are copied.
  GatheredRows rows = Run([&, wanted = Copy(ids)](Cancelled cancelled) {
    return client.Gather(wanted, {name, node_type, gpu, ToAllocator(allocate)},
                         cancelled);
  });
  if (gpu == GatheredRows::kHost && rows.array.dtype == DType::kQ8) {
    rows.array = Run([&](Cancelled) { return Dequantize(rows.array); });
  }
  return rows;
}

nb::tuple PathTo(RdmaFeatureClient& client, int gpu) {
  const RdmaFeatureClient::PathInUse path =
      Run([&](Cancelled) { return client.PathTo(gpu); });
  return nb::make_tuple(path.card, path.gpu_direct, path.reason);
}

nb::tuple Stats(const RdmaFeatureClient& client) {
  const RdmaFeatureClient::Stats stats = client.stats();
  return nb::make_tuple(stats.rows, stats.retried_rows, stats.fallback_rows,
                        stats.refreshes, stats.connections, stats.staging);
}

// A stage that is fed from memory, for tests and benchmarks.
class FedStage {
 public:
  FedStage(const std::string& dtype, size_t length, int gpu, bool gpu_direct)
      : dtype_(Unwrap(DTypeFromName(dtype))),
        length_(length),
        pool_(Unwrap(BlockPool::Create(kDefaultPoolBytes))) {
    const size_t row_bytes = RowBytes(dtype_, {length});
    stage_ =
        Unwrap(gpu == GatheredRows::kHost
                   ? NewHostStage(Stage::PartBytesFor(row_bytes), *pool_)
                   : NewGpuStage(GpuPartBytesFor(row_bytes), gpu, gpu_direct));
  }

  // Returns the rows of `slots`, and the positions of the torn ones.
  nb::tuple Compact(const TypedArray& slots, const Ids& ids,
                    nb::handle allocate) {
    std::vector<WantedRow> wanted(ids.size());
    for (uint32_t i = 0; i < wanted.size(); ++i) {
      wanted[i] = {static_cast<uint32_t>(ids(i)), i};
    }
    const GatheredRows rows = Unwrap(
        NewRows(*stage_, ToAllocator(allocate), dtype_, {ids.size(), length_}));
    std::vector<uint32_t> torn;
    for (const WantedRow row : Unwrap(Transfer(Borrow(slots).data.bytes(),
                                               *stage_, wanted, rows.array))) {
      torn.push_back(row.position);
    }
    return nb::make_tuple(rows, torn);
  }

 private:
  const DType dtype_;
  const size_t length_;
  const std::unique_ptr<BlockPool> pool_;
  std::unique_ptr<Stage> stage_;
};

// Launches the kernel alone on the caller's memory, for its benchmark.
void Launch(int gpu, uintptr_t slots, uintptr_t wanted, uint32_t count,
            uint32_t row_bytes, uintptr_t out, uintptr_t torn_count,
            uintptr_t torn, uintptr_t stream) {
  const auto at = [](uintptr_t address) {
    return std::bit_cast<void*>(address);
  };
  Unwrap(Unwrap(GpuCompactor::Get(gpu))
             ->Launch({at(slots), at(wanted), count, row_bytes, at(out),
                       at(torn_count), at(torn)},
                      std::bit_cast<Cuda::Stream*>(stream)));
}

void BindRows(nb::module_& module) {
  nb::class_<GatheredRows>(module, "GatheredRows")
      .def_ro("gpu", &GatheredRows::gpu)
      .def_prop_ro(
          "dtype",
          [](const GatheredRows& rows) { return NameOf(rows.array.dtype); })
      .def_prop_ro("shape",
                   [](const GatheredRows& rows) {
                     return std::vector(rows.array.shape.begin(),
                                        rows.array.shape.end());
                   })
      .def("on_host",
           [](const GatheredRows& rows) {
             if (rows.gpu == GatheredRows::kHost) return ToPython(rows.array);
             Raise(Invalid(
                 "the rows are on a GPU: take them with torch.from_dlpack"));
           })
      .def("use_on",
           [](const GatheredRows& rows, uintptr_t stream) {
             if (rows.use_on) rows.use_on(stream);
           })
      .def("capsule", ToCapsule);
}

}  // namespace

void BindRdma(nb::module_& module) {
  using nb::literals::operator""_a;
  BindRows(module);
  nb::class_<RdmaFeatureClient>(module, "RdmaFeatureClient")
      .def_static("connect", Connect, "address"_a, "device"_a, "port"_a.none(),
                  "gid_index"_a.none(), "mtu"_a.none(), "timeout"_a,
                  "retries"_a, "pool_bytes"_a, "credentials"_a,
                  "traffic_class"_a, "service_level"_a, "relaxed_ordering"_a,
                  "queue_pairs"_a, "gpu_direct"_a.none(), "local_rank"_a)
      .def("gather", Gather, "ids"_a, "name"_a, "node_type"_a, "gpu"_a,
           "allocate"_a.none())
      .def("path_to", PathTo)
      .def("with_own_pool",
           [](const std::shared_ptr<RdmaFeatureClient>& client,
              size_t pool_bytes) {
             return Unwrap(WithOwnPool(client, pool_bytes));
           })
      .def("check_exports_some",
           [](const RdmaFeatureClient& client, Source& graph) {
             Run([&](Cancelled cancelled) {
               return CheckExportsSome(client, graph, cancelled);
             });
           })
      .def("stats", Stats);
  module.def(
      "with_rdma_features",
      [](const std::shared_ptr<Source>& graph,
         const std::shared_ptr<RdmaFeatureClient>& features, bool leave_rows) {
        return Run([&](Cancelled cancelled) {
          return WithRdmaFeatures(graph, features, cancelled, leave_rows);
        });
      },
      "graph"_a, "features"_a, "leave_rows"_a = false);
  module.attr("ROWS_TO_GATHER") = kRowsToGather;
  nb::class_<FedStage>(module, "FedStage")
      .def(nb::init<std::string, size_t, int, bool>(), "dtype"_a, "length"_a,
           "gpu"_a, "gpu_direct"_a = false)
      .def("compact", &FedStage::Compact, "slots"_a, "ids"_a,
           "allocate"_a = nb::none());
  module.def("launch_compaction", Launch);
}

}  // namespace aethergraph::python
