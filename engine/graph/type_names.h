// Decides which node type or edge type a user means. Python, JSON and datagrams
// all come here, so a name means the same by every way in.

#ifndef AETHERGRAPH_ENGINE_GRAPH_TYPE_NAMES_H_
#define AETHERGRAPH_ENGINE_GRAPH_TYPE_NAMES_H_

#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/graph/schema.h"

namespace aethergraph {

// A type as a user names it:
//
//   {}                               the type is left out
//   {"user"}                         a node type
//   {"user", "rates", "movie"}       an edge type, in full
//   {"rates"}, {"user", "movie"}     the one edge type that fits
//
// The parts may also be joined, as in {"user__rates__movie"}.
using TypeName = absl::InlinedVector<std::string_view, 3>;

// Whether it is "node" or ("node", "to", "node"), which every live graph starts
// with.
bool IsDefaultType(const Schema& schema, TypeId type);

// Whether users see the type. A default type is hidden while it is unused and
// the graph has others.
bool IsShown(const Schema& schema, TypeId type);

// Returns the type that `name` means. If it is left out, that is the default
// type where that is shown, or else the only one.
absl::StatusOr<TypeId> FindType(const Schema& schema, Kind kind,
                                const TypeName& name);

// Returns the type whose `attribute` is meant: the one that fits `kind` and
// `name` and has the attribute. If no type has it, returns the one that would
// get it; without a `kind`, that is an edge type if the attribute's name starts
// with "edge_", as is the habit in PyG.
absl::StatusOr<TypeId> FindOwner(const Schema& schema,
                                 std::string_view attribute,
                                 std::optional<Kind> kind,
                                 const TypeName& name);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TYPE_NAMES_H_
