#include "engine/graph/type_names.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

using Types = absl::InlinedVector<TypeId, 4>;

size_t CountOf(const Schema& schema, Kind kind) {
  return kind == Kind::kNode ? schema.node_types.size()
                             : schema.edge_types.size();
}

Types TypesWhere(const Schema& schema, std::optional<Kind> only,
                 const auto& fits) {
  Types types;
  for (const Kind kind : {Kind::kNode, Kind::kEdge}) {
    if (only.value_or(kind) != kind) continue;
    for (uint32_t index = 0; index < CountOf(schema, kind); ++index) {
      if (fits(TypeId{kind, index})) types.push_back({kind, index});
    }
  }
  return types;
}

bool HasType(const Schema& schema, Kind kind, const auto& fits) {
  for (uint32_t index = 0; index < CountOf(schema, kind); ++index) {
    if (fits(TypeId{kind, index})) return true;
  }
  return false;
}

TypeName FullName(const Schema& schema, TypeId type) {
  if (type.kind == Kind::kNode) return {schema[type].name};
  const EdgeTypeInfo& info = schema.edge_types[type.index];
  return {schema.node_types[info.src].name, info.name,
          schema.node_types[info.dst].name};
}

// Whether `name` has these parts, apart or joined by "__".
bool Spells(const TypeName& name, const TypeName& parts) {
  if (name.size() != 1) return name == parts;
  std::string_view rest = name.front();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0 && !absl::ConsumePrefix(&rest, "__")) return false;
    if (!absl::ConsumePrefix(&rest, parts[i])) return false;
  }
  return rest.empty();
}

// Returns the types that pass `allowed` and fit the name best. A shown type
// beats a hidden one, and a full name or a relation beats the two ends alone.
Types BestFits(const Schema& schema, std::optional<Kind> kind,
               const TypeName& name, const auto& allowed) {
  const auto rank = [&](TypeId type) {
    if (!allowed(type)) return 0;
    const TypeName full = FullName(schema, type);
    const int shown = IsShown(schema, type) ? 2 : 0;
    if (Spells(name, full) || Spells(name, {schema[type].name})) {
      return 2 + shown;
    }
    const bool by_ends =
        type.kind == Kind::kEdge && Spells(name, {full.front(), full.back()});
    return by_ends ? 1 + shown : 0;
  };
  Types best;
  int best_rank = 1;
  for (const TypeId type : TypesWhere(schema, kind, rank)) {
    const int own = rank(type);
    if (own > best_rank) best.clear();
    if (own >= best_rank) best.push_back(type);
    best_rank = std::max(best_rank, own);
  }
  return best;
}

// Writes a name as Python does: 'user', or ('user', 'rates', 'movie').
std::string Show(const TypeName& name) {
  const std::string parts =
      absl::StrJoin(name, ", ", [](std::string* out, std::string_view part) {
        std::string quoted = Quote(part);
        quoted.front() = quoted.back() = '\'';
        out->append(quoted);
      });
  return name.size() == 1 ? parts : absl::StrCat("(", parts, ")");
}

std::string Show(const Schema& schema, const Types& types) {
  constexpr size_t kMostListed = 20;
  const std::string listed =
      absl::StrJoin(absl::MakeConstSpan(types).subspan(0, kMostListed), ", ",
                    [&](std::string* out, TypeId type) {
                      out->append(Show(FullName(schema, type)));
                    });
  return absl::StrCat("[", listed, types.size() > kMostListed ? ", ...]" : "]");
}

Types ShownTypes(const Schema& schema, std::optional<Kind> kind) {
  return TypesWhere(schema, kind,
                    [&](TypeId type) { return IsShown(schema, type); });
}

// Whether a user who names no type means the first of these.
bool FirstIsMeant(const Schema& schema, const Types& types) {
  return types.size() == 1 ||
         (!types.empty() && IsDefaultType(schema, types.front()));
}

bool HoldsNotes(const Schema& schema, TypeId type) {
  return type.kind == Kind::kNode && schema[type].name == kNotesType;
}

bool IsUnusedDefault(const Schema& schema, TypeId type) {
  const auto is_other = [&](TypeId other) {
    return other != type && !HoldsNotes(schema, other);
  };
  return schema[type].count == 0 && schema[type].attributes.empty() &&
         IsDefaultType(schema, type) && HasType(schema, type.kind, is_other);
}

absl::Status NoSingleType(const Schema& schema, std::optional<Kind> kind,
                          const TypeName& name, const Types& fitting) {
  return Invalid("there is ", fitting.empty() ? "no " : "more than one ",
                 kind ? NameOf(*kind) : "node or edge", " type ", Show(name),
                 "; the graph has ", Show(schema, ShownTypes(schema, kind)));
}

}  // namespace

bool IsDefaultType(const Schema& schema, TypeId type) {
  if (type.kind == Kind::kNode) return schema[type].name == kDefaultNodeType;
  const EdgeTypeInfo& info = schema.edge_types[type.index];
  return info.name == kDefaultRelation && info.src == info.dst &&
         IsDefaultType(schema, {Kind::kNode, info.src});
}

bool IsShown(const Schema& schema, TypeId type) {
  if (!IsDefaultType(schema, type)) return !HoldsNotes(schema, type);
  if (type.kind == Kind::kEdge) {
    const TypeId nodes = {Kind::kNode, schema.edge_types[type.index].src};
    return !IsUnusedDefault(schema, type) && !IsUnusedDefault(schema, nodes);
  }
  const auto is_joined_by = [&](TypeId edges) {
    const EdgeTypeInfo& info = schema.edge_types[edges.index];
    return (info.src == type.index || info.dst == type.index) &&
           !IsDefaultType(schema, edges);
  };
  return !IsUnusedDefault(schema, type) ||
         HasType(schema, Kind::kEdge, is_joined_by);
}

absl::StatusOr<TypeId> FindType(const Schema& schema, Kind kind,
                                const TypeName& name) {
  if (name.empty()) {
    const Types shown = ShownTypes(schema, kind);
    if (FirstIsMeant(schema, shown)) return shown.front();
    return Invalid("name the ", NameOf(kind), " type: the graph has ",
                   Show(schema, shown));
  }
  const Types fitting =
      BestFits(schema, kind, name, [](TypeId) { return true; });
  if (fitting.size() == 1) return fitting.front();
  return NoSingleType(schema, kind, name, fitting);
}

absl::StatusOr<TypeId> FindOwner(const Schema& schema,
                                 std::string_view attribute,
                                 std::optional<Kind> kind,
                                 const TypeName& name) {
  const auto has_it = [&](TypeId type) {
    return schema[type].Find(attribute).has_value();
  };
  if (name.empty()) {
    const Types holders = TypesWhere(schema, kind, has_it);
    if (FirstIsMeant(schema, holders)) return holders.front();
    if (!holders.empty()) {
      return Invalid(
          "name the node type or edge type: ", Show(TypeName{attribute}),
          " belongs to ", Show(schema, holders));
    }
    const bool of_edges = attribute.starts_with("edge_");
    return FindType(schema, kind.value_or(of_edges ? Kind::kEdge : Kind::kNode),
                    name);
  }
  Types fitting = BestFits(schema, kind, name, has_it);
  if (fitting.empty()) {
    fitting = BestFits(schema, kind, name, [](TypeId) { return true; });
  }
  if (fitting.size() == 1) return fitting.front();
  return NoSingleType(schema, kind, name, fitting);
}

}  // namespace aethergraph
