// Building a batch of writes, and committing it.

#include <optional>

#include "client/python/native/support.h"
#include "client/source.h"

namespace aethergraph::python {
namespace {

void Insert(WriteBatch& batch, uint32_t type, const TypedArray& src,
            const TypedArray& dst, const NamedArrays& attributes) {
  InsertEdges insert = {type, Own(src), Own(dst)};
  for (const auto& [name, rows] : attributes) {
    insert.attributes.push_back({name, Own(rows)});
  }
  batch.operations.emplace_back(std::move(insert));
}

void Update(WriteBatch& batch, Kind kind, uint32_t type,
            const std::string& name, const TypedArray& ids,
            const TypedArray& rows) {
  batch.operations.emplace_back(
      UpdateFeatures{{kind, type}, Own(ids), {name, Own(rows)}});
}

void Declare(WriteBatch& batch, Kind kind, uint32_t type,
             const std::string& name, std::string_view dtype,
             const std::vector<uint64_t>& shape) {
  batch.operations.emplace_back(AddAttribute{
      {kind, type},
      {name, Unwrap(DTypeFromName(dtype)), {shape.begin(), shape.end()}}});
}

nb::tuple Commit(WriteBatch& batch, Source& source, const std::string& key) {
  const WriteBatch whole = {std::exchange(batch.operations, {}), key};
  const WriteResult result =
      Run([&](Cancelled cancelled) { return source.Write(whole, cancelled); });
  return nb::make_tuple(result.epoch, result.first_nodes);
}

}  // namespace

void BindWrites(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<WriteBatch>(module, "WriteBatch")
      .def(nb::init<>())
      .def("insert_edges", Insert)
      .def("delete_edges",
           [](WriteBatch& batch, uint32_t type, const TypedArray& src,
              const TypedArray& dst) {
             batch.operations.emplace_back(
                 DeleteEdges{type, Own(src), Own(dst)});
           })
      .def(
          "add_nodes",
          [](WriteBatch& batch, uint32_t type, uint64_t count,
             std::optional<uint64_t> first) {
            batch.operations.emplace_back(AddNodes{type, count, first});
          },
          "type"_a, "count"_a, "expected_first"_a.none())
      .def("update_features", Update)
      .def(
          "add_node_type",
          [](WriteBatch& batch, const std::string& name,
             std::optional<uint32_t> index) {
            batch.operations.emplace_back(AddNodeType{name, index});
          },
          "name"_a, "expected_index"_a.none())
      .def(
          "add_edge_type",
          [](WriteBatch& batch, uint32_t src, const std::string& relation,
             uint32_t dst, std::optional<uint32_t> index) {
            batch.operations.emplace_back(
                AddEdgeType{src, relation, dst, index});
          },
          "src"_a, "relation"_a, "dst"_a, "expected_index"_a.none())
      .def("add_attribute", Declare)
      .def("commit", Commit);
}

}  // namespace aethergraph::python
