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
};

// Which members of Events say what an action applies to.
enum class ActionTarget : uint8_t {
  kPairs,  // `ids` and `dst`.
  kIds,    // `ids` alone.
  kCount,  // `count`.
};

struct ActionInfo {
  std::string_view name;  // The "op" of a JSON event, and Python's name for it.
  ActionTarget target;
  // The kind of type that an event names. An update's attribute decides it.
  std::optional<Kind> kind;
};

// One entry for each Action, in order. JSON, datagrams and Python's sender know
// actions only from this table.
inline constexpr auto kActions = std::to_array<ActionInfo>({
    {"insert", ActionTarget::kPairs, Kind::kEdge},
    {"delete", ActionTarget::kPairs, Kind::kEdge},
    {"update", ActionTarget::kIds, std::nullopt},
    {"add_nodes", ActionTarget::kCount, Kind::kNode},
    {"ensure_nodes", ActionTarget::kCount, Kind::kNode},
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

// Events with the same action and type: one for each id, or a single one if the
// action takes a count.
struct Events {
  uint64_t size() const {
    return TargetOf(action) == ActionTarget::kCount ? 1 : ids.rows();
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
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_EVENT_H_
