#include "server/ingest/resolve.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "engine/base/status.h"
#include "server/ingest/convert.h"

namespace aethergraph {
namespace {

bool IsNamed(const Schema& schema, TypeId type, const std::string& name) {
  if (name.empty() || name == schema[type].name) return true;
  if (type.kind == Kind::kNode) return false;
  const EdgeTypeInfo& info = schema.edge_types[type.index];
  const std::string& src = schema.node_types[info.src].name;
  const std::string& dst = schema.node_types[info.dst].name;
  return name == absl::StrCat(src, "__", info.name, "__", dst) ||
         name == absl::StrCat(src, "__", dst);
}

// "weight" is short for an edge's weight, unless an attribute has that name.
std::string StoredName(TypeId type, const TypeInfo& info,
                       const std::string& name) {
  const bool is_short =
      type.kind == Kind::kEdge && name == "weight" && !info.Find(name);
  return is_short ? std::string(kWeightAttribute) : name;
}

bool CanTake(const Schema& schema, TypeId type, const Events& events) {
  if (events.action != Action::kUpdateFeatures) {
    return IsOnEdges(events.action) == (type.kind == Kind::kEdge);
  }
  const TypeInfo& info = schema[type];
  return info.Find(StoredName(type, info, events.attributes.front().name))
      .has_value();
}

// Every live graph starts with the two default types.
bool IsDefault(const Schema& schema, TypeId type) {
  if (type.index != 0) return false;
  if (type.kind == Kind::kNode) return schema[type].name == kDefaultNodeType;
  const EdgeTypeInfo& edges = schema.edge_types[0];
  return edges.name == kDefaultRelation &&
         schema.node_types[edges.src].name == kDefaultNodeType &&
         edges.dst == edges.src;
}

absl::StatusOr<TypeId> FindType(const Events& events, const Schema& schema) {
  absl::InlinedVector<TypeId, 4> fitting;
  for (const TypeId type : schema.types()) {
    if (CanTake(schema, type, events) && IsNamed(schema, type, events.type)) {
      fitting.push_back(type);
    }
  }
  // Counts of edges play no part: within a group they are only upper bounds.
  if (fitting.size() > 1 && IsDefault(schema, fitting[0])) {
    if (schema.node_types[0].count == 0 &&
        schema[fitting[0]].attributes.empty()) {
      fitting.erase(fitting.begin());
    } else if (events.type.empty() && fitting[0].kind == Kind::kNode) {
      return fitting[0];
    }
  }
  if (fitting.size() == 1) return fitting[0];
  if (fitting.size() > 1) {
    return Invalid("name the type: it may be ", schema.Label(fitting[0]),
                   " or ", schema.Label(fitting[1]));
  }
  const std::string name = events.type.empty() ? "" : " " + Quote(events.type);
  if (events.action == Action::kUpdateFeatures) {
    return Invalid("there is no type", name, " with an attribute ",
                   Quote(events.attributes.front().name));
  }
  return Invalid("there is no ", IsOnEdges(events.action) ? "edge" : "node",
                 " type", name);
}

absl::StatusOr<AttributeInfo> FindAttribute(const TypeInfo& info,
                                            const std::string& name) {
  AG_ASSIGN_OR_RETURN(const size_t index, info.Require(name));
  return info.attributes[index];
}

absl::StatusOr<std::vector<Operation>> Insert(const Events& events, TypeId type,
                                              const TypeInfo& info) {
  std::vector<Operation> operations;
  InsertEdges insert = {type.index, events.ids, events.dst};
  for (const auto& [given, values] : events.attributes) {
    const std::string name = StoredName(type, info, given);
    AttributeInfo attribute = {
        name, name == kTimeAttribute ? DType::kInt64 : DType::kFloat32, {}};
    if (info.count == 0 && !info.Find(name) &&
        (name == kTimeAttribute || name == kWeightAttribute)) {
      operations.emplace_back(AddAttribute{type, attribute});
    } else {
      AG_ASSIGN_OR_RETURN(attribute, FindAttribute(info, name));
    }
    AG_ASSIGN_OR_RETURN(Array rows,
                        ConvertRows(values, events.ids.rows(), attribute));
    insert.attributes.push_back({name, std::move(rows)});
  }
  operations.emplace_back(std::move(insert));
  return operations;
}

absl::StatusOr<std::vector<Operation>> Update(const Events& events, TypeId type,
                                              const TypeInfo& info) {
  std::vector<Operation> operations;
  for (const auto& [given, values] : events.attributes) {
    const std::string name = StoredName(type, info, given);
    AG_ASSIGN_OR_RETURN(const AttributeInfo attribute,
                        FindAttribute(info, name));
    AG_ASSIGN_OR_RETURN(Array rows,
                        ConvertRows(values, events.ids.rows(), attribute));
    operations.emplace_back(
        UpdateFeatures{type, events.ids, {name, std::move(rows)}});
  }
  return operations;
}

}  // namespace

absl::StatusOr<std::vector<Operation>> Resolve(const Events& events,
                                               const Schema& schema) {
  using Operations = std::vector<Operation>;
  if (events.action == Action::kUpdateFeatures && events.attributes.empty()) {
    return Invalid("an update names no attribute");
  }
  AG_ASSIGN_OR_RETURN(const TypeId type, FindType(events, schema));
  const TypeInfo& info = schema[type];
  if (events.size() == 0) return Operations();
  switch (events.action) {
    case Action::kInsertEdges:
      return Insert(events, type, info);
    case Action::kDeleteEdges:
      return Operations{DeleteEdges{type.index, events.ids, events.dst}};
    case Action::kUpdateFeatures:
      return Update(events, type, info);
    case Action::kAddNodes:
      return Operations{AddNodes{type.index, events.count}};
    case Action::kEnsureNodes:
      if (events.count <= info.count) return Operations();
      return Operations{
          AddNodes{type.index, events.count - info.count, info.count}};
  }
  std::unreachable();
}

}  // namespace aethergraph
