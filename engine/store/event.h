// What a stream says has happened. Whoever sends it has not seen the schema, so
// types go by name, and rows may be of any element type.

#ifndef AETHERGRAPH_ENGINE_STORE_EVENT_H_
#define AETHERGRAPH_ENGINE_STORE_EVENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "engine/memory/array.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The numbers are sent in datagrams.
enum class Action : uint8_t {
  kInsertEdges,
  kDeleteEdges,
  kUpdateFeatures,
  kAddNodes,
  kEnsureNodes,  // Adds as many as make `count` in all.
};

constexpr bool IsOnEdges(Action action) {
  return action == Action::kInsertEdges || action == Action::kDeleteEdges;
}

constexpr bool AddsNodes(Action action) {
  return action == Action::kAddNodes || action == Action::kEnsureNodes;
}

// A run of like events: one for each id, or one that adds nodes.
struct Events {
  uint64_t size() const { return AddsNodes(action) ? 1 : ids.rows(); }

  Action action = Action::kInsertEdges;
  // A node type, a relation, or "source__relation__destination". Empty for the
  // default node type, or the only type that fits.
  std::string type = {};
  Array ids = {};  // Flat int64: the sources, or whose rows these are.
  Array dst = {};
  std::vector<NamedArray> attributes = {};  // A row for each id.
  uint64_t count = 0;                       // Of nodes.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_EVENT_H_
