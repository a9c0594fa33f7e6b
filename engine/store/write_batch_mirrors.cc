// Repeats operations in the mirror of their edge type; see SetReverse.

#include <algorithm>
#include <utility>

#include "engine/store/write_batch.h"

namespace aethergraph {
namespace {

// Adds to `out` the operations that repeat one in the edge type `mirror`.
struct Mirroring {
  void operator()(const auto&) const {}

  void operator()(const InsertEdges& insert) const {
    InsertEdges turned = {mirror.index, insert.dst, insert.src};
    for (const NamedArray& rows : insert.attributes) {
      if (Has(rows.name)) turned.attributes.push_back(rows);
    }
    out.emplace_back(std::move(turned));
  }
  void operator()(const DeleteEdges& erase) const {
    out.emplace_back(DeleteEdges{mirror.index, erase.dst, erase.src});
  }
  void operator()(const DeleteEdgesBefore& erase) const {
    if (!schema.edge_types[mirror.index].timed()) return;
    out.emplace_back(DeleteEdgesBefore{mirror.index, erase.time});
  }
  void operator()(const SetReverse& set) const {
    for (const AttributeInfo& attribute :
         schema.edge_types[set.edge_type].attributes) {
      (*this)(AddAttribute{mirror, attribute});
    }
  }
  void operator()(const AddAttribute& add) const {
    if (std::ranges::contains(schema[mirror].attributes, add.attribute)) return;
    out.emplace_back(AddAttribute{mirror, add.attribute});
  }
  void operator()(const ReplaceAttribute& replace) const {
    const auto& [name, values] = replace.rows;
    (*this)(AddAttribute{mirror, {name, values.dtype, values.row_shape()}});
  }
  void operator()(const DropAttribute& drop) const {
    if (Has(drop.name)) out.emplace_back(DropAttribute{mirror, drop.name});
  }
  void operator()(const RenameAttribute& rename) const {
    if (!Has(rename.name)) return;
    out.emplace_back(RenameAttribute{mirror, rename.name, rename.new_name});
  }

  bool Has(std::string_view name) const {
    return schema[mirror].Find(name).has_value();
  }

  const Schema& schema;
  TypeId mirror;
  std::vector<Operation>& out;
};

// Returns the mirror of the edge type that an operation changes, if any.
std::optional<uint32_t> MirrorOfTarget(const auto& operation,
                                       const Schema& schema) {
  if constexpr (requires { operation.edge_type; }) {
    return schema.edge_types[operation.edge_type].mirror;
  } else if constexpr (requires { operation.type; }) {
    if (operation.type.kind == Kind::kEdge) {
      return schema.edge_types[operation.type.index].mirror;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Operation> MirrorsOf(const Operation& operation,
                                 const Schema& schema) {
  std::vector<Operation> mirrors;
  std::visit(
      [&](const auto& typed) {
        if (const auto mirror = MirrorOfTarget(typed, schema)) {
          Mirroring{schema, {Kind::kEdge, *mirror}, mirrors}(typed);
        }
      },
      operation);
  return mirrors;
}

}  // namespace aethergraph
