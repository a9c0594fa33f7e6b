// Reading a graph, wherever it is.

#include "client/python/native/support.h"
#include "client/source.h"
#include "engine/memory/block_pool.h"

namespace aethergraph::python {
namespace {

nb::tuple Describe(Source& source) {
  const Description graph =
      Run([&](Cancelled cancelled) { return source.Describe(cancelled); });
  return ToPython(graph);
}

nb::tuple LookUp(Source& source, const Query& query) {
  const Batch batch =
      Run([&](Cancelled cancelled) { return source.Read(query, cancelled); });
  if (batch.fields.size() != 1) {
    Raise(absl::DataLossError("the reply is not one array"));
  }
  return ToPython(batch.fields[0].array);
}

}  // namespace

void BindSources(nb::module_& module) {
  nb::enum_<Direction>(module, "Direction")
      .value("IN", Direction::kIn)
      .value("OUT", Direction::kOut);
  nb::enum_<Kind>(module, "Kind")
      .value("NODE", Kind::kNode)
      .value("EDGE", Kind::kEdge);
  module.attr("DEFAULT_POOL_BYTES") = kDefaultPoolBytes;

  nb::class_<Source>(module, "Source")
      .def("describe", Describe)
      .def("pin",
           [](Source& source) {
             return Run(
                 [&](Cancelled cancelled) { return source.Pin(cancelled); });
           })
      .def_prop_ro("lease",
                   [](const Source& source) {
                     const LeaseName lease =
                         source.lease().value_or(LeaseName());
                     return std::pair(lease.address, lease.id);
                   })
      .def("checkpoint",
           [](Source& source) {
             Run([&](Cancelled cancelled) {
               return source.Checkpoint(cancelled);
             });
           })
      .def(
          "neighbors",
          [](Source& source, uint32_t type, Direction direction, int64_t node) {
            return LookUp(source, NeighborsQuery{type, direction, node});
          })
      .def("degrees",
           [](Source& source, uint32_t type, Direction direction,
              const Ids& nodes) {
             return LookUp(source, DegreesQuery{type, direction, Copy(nodes)});
           })
      .def("has_edges",
           [](Source& source, uint32_t type, const Ids& src, const Ids& dst) {
             return LookUp(source, HasEdgesQuery{type, Copy(src), Copy(dst)});
           })
      .def("partitions",
           [](Source& source, uint32_t threads) {
             return ToPython(Run([&](Cancelled cancelled) {
               return source.Read(PartitionsQuery{threads}, cancelled);
             }));
           })
      .def(
          "external_ids",
          [](Source& source, uint32_t type, const Ids& nodes) {
            return ToPython(Run([&, wanted = Copy(nodes)](Cancelled cancelled) {
              return source.Read(ExternalIdsQuery{type, wanted}, cancelled);
            }));
          })
      .def("nodes",
           [](Source& source, uint32_t type, const Ids& numbers,
              const std::vector<nb::bytes>& texts) {
             std::vector<std::string_view> views(texts.size());
             std::ranges::transform(
                 texts, views.begin(), [](const nb::bytes& text) {
                   return std::string_view(text.c_str(), text.size());
                 });
             return LookUp(source,
                           NodesQuery{type, Copy(numbers), std::move(views)});
           })
      .def("features", [](Source& source, Kind kind, uint32_t type,
                          const std::string& name, const Ids& ids) {
        return LookUp(source, FeaturesQuery{{kind, type}, name, Copy(ids)});
      });
}

}  // namespace aethergraph::python
