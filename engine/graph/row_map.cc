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

// Stores a tree node in the arena, or returns kNull if it has no children.
Handle NewNode(Arena& arena, const Node& children) {
  if (std::reduce(children.begin(), children.end(), kNull, std::bit_or()) ==
      kNull) {
    return kNull;
  }
  const Handle handle = arena.Allocate();
  arena.At<Node>(handle) = children;
  return handle;
}

// Returns a copy of the subtree `old` in which nodes[i] has handles[i]. All of
// `nodes` belong under `old`, which is `level` levels above the leaves.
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
  return NewNode(arena, children);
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
  // Only this many of the lowest levels prefetch. The levels above are small
  // enough to stay in the cache.
  constexpr int kColdLevels = 3;
  for (int level = levels_ - 1; level >= 0; --level) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      handles[i] = arena.At<Node>(handles[i])[Digit(nodes[i], level)];
    }
    if (level >= kColdLevels) continue;
    // Prefetch in a loop of its own: the shorter a loop is, the more of its
    // cache misses are in flight at once.
    for (size_t i = 0; i < nodes.size(); ++i) arena.Prefetch(handles[i]);
  }
}

Handle RowMap::Get(const Arena& arena, NodeId node) const {
  Handle handle = Covers(node) ? root_ : kNull;
  for (int level = levels_ - 1; level >= 0; --level) {
    handle = arena.At<Node>(handle)[Digit(node, level)];
  }
  return handle;
}

RowMap RowMap::With(Arena& arena, std::span<const NodeId> nodes,
                    const Handle* handles) const {
  RowMap map = *this;
  if (nodes.empty()) return map;
  for (; !map.Covers(nodes.back()); ++map.levels_) {
    map.root_ = NewNode(arena, {map.root_});
  }
  map.root_ = Update(arena, map.root_, map.levels_ - 1, nodes, handles);
  return map;
}

}  // namespace aethergraph
