#include "engine/graph/row_map.h"

#include <algorithm>
#include <array>
#include <utility>

namespace aethergraph {
namespace {

constexpr int kBits = 4;
using Node = std::array<Handle, 1 << kBits>;

size_t Digit(NodeId node, int level) {
  return (node >> level * kBits) % Node().size();
}

constexpr int kMostLevels = 8 * sizeof(NodeId) / kBits;
// How many nodes Update takes at a time.
constexpr size_t kBlock = 256;

// Replaces `root`, a tree of `levels` levels, with a copy in which nodes[i] has
// handles[i]. It copies the paths to all the nodes a level at a time, in loops
// without a branch that could be mispredicted.
void Update(Arena& arena, Handle& root, int levels,
            std::span<const NodeId> nodes, const Handle* handles) {
  // For each node, the link that leads on towards it, in a copied tree node.
  std::array<Handle*, kBlock> links;
  std::fill_n(links.begin(), nodes.size(), &root);
  // The links to the copies, parents first.
  std::array<Handle*, kBlock * kMostLevels + 1> copied;
  size_t count = 0;
  for (int level = levels - 1; level >= 0; --level) {
    const size_t first = count;
    const Handle* previous = nullptr;
    for (Handle* const link : std::span(links).first(nodes.size())) {
      copied[count] = link;
      count += link != std::exchange(previous, link) ? 1 : 0;
    }
    for (Handle* const link : std::span(copied).subspan(first, count - first)) {
      const Handle old = std::exchange(*link, arena.Allocate());
      arena.At<Node>(*link) = arena.At<Node>(old);
      arena.Retire(old);
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      links[i] = &arena.At<Node>(*links[i])[Digit(nodes[i], level)];
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) *links[i] = handles[i];
  if (!std::ranges::contains(std::span(handles, nodes.size()), kNull)) return;
  // Drop the tree nodes that have no children left.
  while (count-- > 0) {
    if (arena.At<Node>(*copied[count]) == Node()) {
      arena.Retire(std::exchange(*copied[count], kNull));
    }
  }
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
    if (map.empty()) continue;
    const Handle child = std::exchange(map.root_, arena.Allocate());
    arena.At<Node>(map.root_) = {child};
  }
  for (size_t i = 0; i < nodes.size(); i += kBlock) {
    Update(arena, map.root_, map.levels_,
           nodes.subspan(i, std::min(kBlock, nodes.size() - i)), handles + i);
  }
  return map;
}

}  // namespace aethergraph
