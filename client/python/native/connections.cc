// Daemons: connecting to them, and what only they can do.

#include "client/python/native/support.h"
#include "client/transport/remote_source.h"
#include "client/transport/replicas.h"

namespace aethergraph::python {
namespace {

std::shared_ptr<RemoteSource> Connect(const std::vector<std::string>& addresses,
                                      std::string_view transport,
                                      double timeout, size_t pool_bytes,
                                      const Credentials& credentials,
                                      std::shared_ptr<SeenEpoch> seen) {
  const ConnectOptions options = {
      .transport = Unwrap(ParseTransport(transport)),
      .timeout = absl::Seconds(timeout),
      .pool_bytes = pool_bytes,
      .credentials = credentials,
      .seen = std::move(seen)};
  return Run([&](Cancelled cancelled) {
    return ConnectToReplicas(addresses, options, cancelled);
  });
}

std::shared_ptr<Source> PinOnShardsAgain(
    RemoteSource& source, uint64_t epoch, uint64_t run,
    const std::optional<std::string>& tag,
    const std::vector<std::pair<std::string, uint64_t>>& leases) {
  SnapshotName name = {epoch, run, tag};
  for (const auto& [address, id] : leases) name.leases.push_back({address, id});
  return Run([&](Cancelled cancelled) {
    return source.PinOnShardsAgain(name, cancelled);
  });
}

}  // namespace

void BindConnections(nb::module_& module) {
  using nb::literals::operator""_a;
  using std::string;
  nb::class_<Credentials>(module, "Credentials")
      .def(nb::init<string, string, bool, string, string, string, string>());
  nb::class_<SeenEpoch>(module, "SeenEpoch")
      .def(nb::init<uint64_t>())
      .def_prop_ro("value", &SeenEpoch::value);
  nb::class_<RemoteSource, Source>(module, "RemoteSource")
      .def_static("connect", Connect)
      .def_prop_ro("transport",
                   [](const RemoteSource& source) {
                     return source.transport() == Transport::kSharedMemory
                                ? "shm"
                                : "tcp";
                   })
      .def("pin_again",
           [](RemoteSource& source, uint64_t lease) {
             return Run([&](Cancelled cancelled) {
               return source.PinAgain(lease, cancelled);
             });
           })
      .def("pin_on_shards_again", PinOnShardsAgain, "epoch"_a, "run"_a,
           "tag"_a.none(), "leases"_a)
      .def_prop_ro("shards", &RemoteSource::shards)
      .def("role",
           [](RemoteSource& source) {
             const DaemonRole role = Run([&](Cancelled cancelled) {
               return source.GetRole(cancelled);
             });
             return nb::make_tuple(std::to_underlying(role.kind), role.identity,
                                   role.term, role.epoch, role.primary,
                                   role.shard.index, role.shard.count);
           })
      .def("promote",
           [](RemoteSource& source) {
             return Run([&](Cancelled cancelled) {
               return source.Promote(cancelled);
             });
           })
      .def("metrics", [](RemoteSource& source) {
        return Run(
            [&](Cancelled cancelled) { return source.Metrics(cancelled); });
      });
}

}  // namespace aethergraph::python
