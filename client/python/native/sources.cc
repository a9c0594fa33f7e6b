// Reading a graph, wherever it is.

#include "client/python/native/fields.h"
#include "client/python/native/support.h"
#include "client/source.h"
#include "engine/memory/block_pool.h"
#include "nanobind/stl/map.h"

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

// Returns the arguments of `pin_on_shards_again`, or None.
nb::object NameOnShards(const Source& source) {
  const std::optional<SnapshotName> name = source.name_on_shards();
  if (!name) return nb::none();
  nb::list leases;
  for (const auto& [address, id] : name->leases) {
    leases.append(nb::make_tuple(address, id));
  }
  return nb::make_tuple(name->epoch, name->run, name->tag, leases);
}

// Binds a method of Source whose last parameter is its Cancelled.
template <class... Arguments>
auto Calling(auto method) {
  return [method](Source& source, const Arguments&... arguments) {
    return Run([&](Cancelled cancelled) {
      return (source.*method)(arguments..., cancelled);
    });
  };
}

}  // namespace

void BindSources(nb::module_& module) {
  nb::enum_<Direction>(module, "Direction")
      .value("IN", Direction::kIn)
      .value("OUT", Direction::kOut);
  module.attr("DEFAULT_POOL_BYTES") = kDefaultPoolBytes;

  nb::class_<Source>(module, "Source")
      .def("describe", Describe)
      .def("pin", Calling(&Source::Pin))
      .def_prop_ro("lease",
                   [](const Source& source) {
                     const LeaseName lease =
                         source.lease().value_or(LeaseName());
                     return std::pair(lease.address, lease.id);
                   })
      .def_prop_ro("name_on_shards", NameOnShards)
      .def("checkpoint", Calling(&Source::Checkpoint))
      .def("compact", Calling(&Source::Compact))
      .def("purge", Calling(&Source::Purge))
      .def("add_tag", Calling<std::string>(&Source::AddTag))
      .def("drop_tag", Calling<std::string>(&Source::DropTag))
      .def("list_tags", Calling(&Source::ListTags))
      .def("pin_tag", Calling<std::string>(&Source::PinTag))
      .def("backup", Calling<std::filesystem::path>(&Source::BackUpTo))
      .def("read", Read);
}

}  // namespace aethergraph::python
