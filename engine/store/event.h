// Events are writes as streams carry them, in JSON or in datagrams. A sender
// has not seen the schema, so types go by name, and rows may be of any element
// type. resolve.h turns events into the operations of a WriteBatch.

#ifndef AETHERGRAPH_ENGINE_STORE_EVENT_H_
#define AETHERGRAPH_ENGINE_STORE_EVENT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/memory/array.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Datagrams hold these numbers, so add to the end.
enum class Action : uint8_t {
  kInsertEdges,
  kDeleteEdges,
  kUpdateFeatures,
  kAddNodes,
  kEnsureNodes,  // Adds nodes until the type has `count` of them.
  kAddToFeatures,
  kDeleteNodes,
  kDeleteEdgesById,
  kDeleteEdgesBefore,
  kEnsureIds,  // Adds a node for each external id that the graph lacks.
};

// Which members of Events say what an action applies to.
enum class ActionTarget : uint8_t {
  kPairs,  // `ids` and `dst`.
  kIds,    // `ids` alone.
  kCount,  // `count`.
  kTime,   // `time`.
};

struct ActionInfo {
  std::string_view name;  // The "op" of a JSON event, and Python's name for it.
  ActionTarget target;
  // The kind of type that an event names. An update's attribute decides it.
  std::optional<Kind> kind;
  bool deletes = false;
};

// One entry for each Action, in order. JSON, datagrams and Python's sender know
// actions only from this table.
inline constexpr auto kActions = std::to_array<ActionInfo>({
    {"insert", ActionTarget::kPairs, Kind::kEdge},
    {"delete", ActionTarget::kPairs, Kind::kEdge, /*deletes=*/true},
    {"update", ActionTarget::kIds, std::nullopt},
    {"add_nodes", ActionTarget::kCount, Kind::kNode},
    {"ensure_nodes", ActionTarget::kCount, Kind::kNode},
    {"add", ActionTarget::kIds, std::nullopt},
    {"delete_nodes", ActionTarget::kIds, Kind::kNode, /*deletes=*/true},
    {"delete_edges_by_id", ActionTarget::kIds, Kind::kEdge, /*deletes=*/true},
    {"delete_edges_before", ActionTarget::kTime, Kind::kEdge, /*deletes=*/true},
    {"ensure_ids", ActionTarget::kIds, Kind::kNode},
});

constexpr const ActionInfo& InfoOf(Action action) {
  return kActions[static_cast<size_t>(action)];
}

constexpr std::optional<Action> ActionNamed(std::string_view name) {
  for (size_t i = 0; i < kActions.size(); ++i) {
    if (kActions[i].name == name) return static_cast<Action>(i);
  }
  return std::nullopt;
}

constexpr ActionTarget TargetOf(Action action) { return InfoOf(action).target; }

constexpr bool IsOnEdges(Action action) {
  return TargetOf(action) == ActionTarget::kPairs;
}

constexpr bool AddsNodes(Action action) {
  return action == Action::kAddNodes || action == Action::kEnsureNodes;
}

constexpr bool TakesIds(Action action) {
  return IsOnEdges(action) || TargetOf(action) == ActionTarget::kIds;
}

// What the ids of an event are, where the event does not say.
enum class EventIds : uint8_t { kOwn, kExternal };

// Events with the same action and type: one for each id, or a single one if the
// action takes no ids.
struct Events {
  static constexpr std::array kFields = {"action",
                                         "type",
                                         "ids",
                                         "dst",
                                         "attributes",
                                         "count",
                                         "floats_from_text",
                                         "external_ids",
                                         "external_dst",
                                         "time",
                                         "as_text"};

  uint64_t size() const {
    return TakesIds(action) ? CountOf(ids, external_ids) : 1;
  }

  Action action = Action::kInsertEdges;
  // A node type, a relation, or "source__relation__destination"; see TypeName.
  // It is empty if the type is left out.
  std::string type = {};
  Array ids = {};  // Flat int64: the sources of edges, or the rows to update.
  Array dst = {};
  std::vector<NamedArray> attributes = {};  // A row for each id.
  uint64_t count = 0;                       // The number of nodes.
  // Whether floats were parsed from decimal text. From 2^53 on they may then
  // have lost digits, and no integer attribute takes them.
  bool floats_from_text = false;
  // Where these are set, they stand in for `ids` and `dst`. Edges have no
  // external ids, so for them the numbers are taken as edge ids.
  External external_ids = {};
  External external_dst = {};
  int64_t time = 0;  // Edges before this time are deleted.
  // JSON may write numbers as text, so "12" is 12 in `attributes`. Such rows
  // are here too, as they were written, for an attribute that holds text.
  std::vector<NamedArray> as_text = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_EVENT_H_
