// Which type a name means, and the names of the choices in graph.proto.

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "client/python/native/support.h"
#include "engine/base/status.h"
#include "engine/graph/type_names.h"
#include "google/protobuf/descriptor.h"
#include "nanobind/stl/tuple.h"
#include "proto/graph.pb.h"

namespace aethergraph::python {
namespace {

// A type's own name, its count, and the names of its attributes.
using Outline = std::tuple<std::string, uint64_t, std::vector<std::string>>;

TypeInfo ToTypeInfo(const Outline& outline) {
  const auto& [name, count, attributes] = outline;
  TypeInfo info = {.name = name, .count = count};
  for (const std::string& attribute : attributes) {
    info.attributes.push_back({.name = attribute});
  }
  return info;
}

// Makes as much of a schema as it takes to resolve names.
void MakeSchema(
    Schema* self, const std::vector<Outline>& nodes,
    const std::vector<std::tuple<Outline, uint32_t, uint32_t>>& edges) {
  Schema schema;
  for (const Outline& type : nodes) {
    schema.node_types.push_back(ToTypeInfo(type));
  }
  for (const auto& [type, src, dst] : edges) {
    Unwrap(schema.Check({Kind::kNode, std::max(src, dst)}));
    schema.edge_types.push_back({ToTypeInfo(type), src, dst, {}});
  }
  new (self) Schema(std::move(schema));
}

std::vector<uint32_t> ShownTypes(const Schema& schema, Kind kind) {
  std::vector<uint32_t> shown;
  for (const TypeId type : schema.types()) {
    if (type.kind == kind && IsShown(schema, type)) shown.push_back(type.index);
  }
  return shown;
}

// The number of each value of an enum in graph.proto, by its full name.
nb::dict EnumValues(const std::string& name) {
  const auto* const type =
      v1::ReadRequest::descriptor()->file()->FindEnumTypeByName(name);
  if (type == nullptr) Raise(Invalid("there is no enum ", Quote(name)));
  nb::dict values;
  for (int i = 0; i < type->value_count(); ++i) {
    values[nb::cast(type->value(i)->name())] = type->value(i)->number();
  }
  return values;
}

}  // namespace

void BindSchemas(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::enum_<Kind>(module, "Kind")
      .value("NODE", Kind::kNode)
      .value("EDGE", Kind::kEdge);
  nb::class_<Schema>(module, "Schema")
      .def("__init__", MakeSchema)
      .def("shown_types", ShownTypes)
      .def("find_type",
           [](const Schema& schema, Kind kind, const NameParts& name) {
             return Unwrap(FindType(schema, kind, ToTypeName(name))).index;
           })
      .def(
          "find_owner",
          [](const Schema& schema, std::string_view attribute,
             std::optional<Kind> kind, const NameParts& name) {
            const TypeId type =
                Unwrap(FindOwner(schema, attribute, kind, ToTypeName(name)));
            return std::pair(type.kind, type.index);
          },
          "attribute"_a, "kind"_a.none(), "name"_a);
  module.def("enum_values", EnumValues);
}

}  // namespace aethergraph::python
