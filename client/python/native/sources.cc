// Reading a graph, wherever it is.

#include "client/python/native/fields.h"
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

nb::tuple Read(Source& source, std::string_view name,
               const nb::kwargs& fields) {
  FieldFiller filler;
  const auto query = filler.Make<Query>(name, fields);
  return ToPython(
      Run([&](Cancelled cancelled) { return source.Read(query, cancelled); }));
}

}  // namespace

void BindSources(nb::module_& module) {
  nb::enum_<Direction>(module, "Direction")
      .value("IN", Direction::kIn)
      .value("OUT", Direction::kOut);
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
      .def("read", Read);
}

}  // namespace aethergraph::python
