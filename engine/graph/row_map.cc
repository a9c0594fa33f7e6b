#include "engine/graph/row_map.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

namespace aethergraph {
namespace {

constexpr int kBits = 4;
using Node = std::array<Handle, 1 << kBits>;

size_t Digit(NodeId node, int level) {
  return (node >> level * kBits) % Node().size();
}

Handle Store(Arena& arena, const Node& children) {
  if (std::reduce(children.begin(), children.end(), kNull, std::bit_or()) ==
      kNull) {
    return kNull;
  }
  const Handle handle = arena.Allocate();
  arena.At<Node>(handle) = children;
  return handle;
}

// All of `nodes` are under `old`, which is at `level` above the rows.
Handle Update(Arena& arena, Handle old, int level,
              std::span<const NodeId> nodes, const Handle* handles) {
  Node children = arena.At<Node>(old);
  arena.Retire(old);
  for (size_t begin = 0, end = 0; begin < nodes.size(); begin = end) {
    const size_t digit = Digit(nodes[begin], level);
    while (end < nodes.size() && Digit(nodes[end], level) == digit) ++end;
    children[digit] =
        level == 0 ? handles[begin]
                   : Update(arena, children[digit], level - 1,
                            nodes.subspan(begin, end - begin), handles + begin);
  }
  return Store(arena, children);
}

}  // namespace

bool RowMap::Covers(NodeId node) const {
  return uint64_t{node} >> levels_ * kBits == 0;
}

void RowMap::Find(const Arena& arena, std::span<const NodeId> nodes,
                  Handle* handles) const {
  for (size_t i = 0; i < nodes.size(); ++i) {
    handles[i] = Covers(nodes[i]) ? root_ : kNull;
  }
  // The levels above these are small enough to stay in the cache.
  constexpr int kColdLevels = 3;
  for (int level = levels_ - 1; level >= 0; --level) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      handles[i] = arena.At<Node>(handles[i])[Digit(nodes[i], level)];
    }
    if (level >= kColdLevels) continue;
    // Apart, because the shorter a loop, the more misses it has in flight.
    for (size_t i = 0; i < nodes.size(); ++i) arena.Prefetch(handles[i]);
  }
}

RowMap RowMap::With(Arena& arena, std::span<const NodeId> nodes,
                    const Handle* handles) const {
  RowMap map = *this;
  if (nodes.empty()) return map;
  for (; !map.Covers(nodes.back()); ++map.levels_) {
    map.root_ = Store(arena, {map.root_});
  }
  map.root_ = Update(arena, map.root_, map.levels_ - 1, nodes, handles);
  return map;
}

}  // namespace aethergraph
