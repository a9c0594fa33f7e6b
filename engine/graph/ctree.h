// A persistent sorted set whose leaves are chunks of one cache line, after the
// C-trees of Aspen (Dhulipala, Blelloch and Shun, PLDI 2019).
//
// A change copies the path to each chunk that it touches and returns a new
// root, so every earlier root still names the set as it was. Invariants:
// 1. Every node starts with the number of entries under it. It is a chunk
//    exactly if they fit in one, so that number is also its tag. kNull is the
//    empty chunk.
// 2. A branch's left entries are below its separator, and its right ones are
//    not.
// 3. Neither side of a branch has over 2/3 of its entries, plus a chunk. A
//    branch that would is rebuilt, as in a scapegoat tree (Galperin and Rivest,
//    SODA 1993), so depth is logarithmic, and so is the amortised cost of a
//    change.

#ifndef AETHERGRAPH_ENGINE_GRAPH_CTREE_H_
#define AETHERGRAPH_ENGINE_GRAPH_CTREE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "engine/memory/arena.h"

namespace aethergraph {

// The size of a tree of any entry type.
inline uint32_t TreeSize(const Arena& arena, Handle root) {
  return arena.At<uint32_t>(root);
}

// Reads trees. `Entry` is trivially copyable, aligned to 4, and ordered by `<`.
template <class Entry>
class CTree {
 public:
  static constexpr uint32_t kChunkEntries =
      (kCacheLine - sizeof(uint32_t)) / sizeof(Entry);

  explicit CTree(const Arena& arena) : arena_(arena) {}

  // The entry that has `rank` entries before it.
  const Entry& At(Handle node, uint32_t rank) const {
    while (Descend(node, rank)) {
    }
    return EntriesAt(node)[rank];
  }

  // One step of At, unless `node` is a chunk. Taking it in many trees by turns
  // lets their cache misses overlap.
  bool Descend(Handle& node, uint32_t& rank) const {
    const Branch* branch = BranchAt(node);
    if (branch == nullptr) return false;
    // Arithmetic, because a branch here would be mispredicted half the time.
    const uint32_t right = -uint32_t{rank >= branch->left_count};
    node = branch->left ^ ((branch->left ^ branch->right) & right);
    rank -= branch->left_count & right;
    return true;
  }

  // The entry that is equivalent to `key`, or null.
  const Entry* Find(Handle node, const Entry& key) const {
    while (const Branch* branch = BranchAt(node)) {
      node = key < branch->separator ? branch->left : branch->right;
    }
    const std::span<const Entry> entries = EntriesAt(node);
    const size_t rank = std::ranges::count_if(
        entries, [&](const Entry& entry) { return entry < key; });
    return rank == entries.size() || key < entries[rank] ? nullptr
                                                         : &entries[rank];
  }

  // The number of entries below `key`.
  uint32_t Rank(Handle node, const Entry& key) const {
    uint32_t rank = 0;
    while (const Branch* branch = BranchAt(node)) {
      const bool left = key < branch->separator;
      node = left ? branch->left : branch->right;
      rank += left ? 0 : branch->left_count;
    }
    for (const Entry& entry : EntriesAt(node)) rank += entry < key ? 1 : 0;
    return rank;
  }

  // For a set of integers: the one outside it that has `rank` such before it.
  uint32_t Absent(Handle node, uint32_t rank) const {
    while (const Branch* branch = BranchAt(node)) {
      const bool left = rank + branch->left_count < branch->separator;
      node = left ? branch->left : branch->right;
      rank += left ? 0 : branch->left_count;
    }
    for (const uint32_t member : EntriesAt(node)) {
      rank += member <= rank ? 1 : 0;
    }
    return rank;
  }

  // Calls `visit(entry)` in order.
  void ForEach(Handle node, const auto& visit) const {
    if (const Branch* branch = BranchAt(node)) {
      ForEach(branch->left, visit);
      ForEach(branch->right, visit);
    } else {
      for (const Entry& entry : EntriesAt(node)) visit(entry);
    }
  }

 protected:
  struct Chunk {
    uint32_t count;
    Entry entries[kChunkEntries];
  };

  struct Branch {
    uint32_t count;
    uint32_t left_count;
    Handle left;
    Handle right;
    Entry separator;
  };

  const Branch* BranchAt(Handle node) const {
    return TreeSize(arena_, node) > kChunkEntries ? &arena_.At<Branch>(node)
                                                  : nullptr;
  }

  std::span<const Entry> EntriesAt(Handle chunk) const {
    return {arena_.At<Chunk>(chunk).entries, TreeSize(arena_, chunk)};
  }

 private:
  const Arena& arena_;
};

// Changes trees, on the arena's one writer thread. The slots that a new root
// does not share with the old one are retired.
template <class Entry>
class CTreeWriter : public CTree<Entry> {
 public:
  using Entries = std::span<const Entry>;

  explicit CTreeWriter(Arena& arena) : CTree<Entry>(arena), arena_(arena) {}

  // `entries` ascend, and none is in the tree.
  Handle Insert(Handle root, Entries entries) {
    return Change(root, entries, [](Entries old, Entries added, auto out) {
      return std::merge(old.begin(), old.end(), added.begin(), added.end(),
                        out);
    });
  }

  // `entries` ascend.
  Handle Erase(Handle root, Entries entries) {
    return Change(root, entries, [](Entries old, Entries erased, auto out) {
      return std::set_difference(old.begin(), old.end(), erased.begin(),
                                 erased.end(), out);
    });
  }

 private:
  using Base = CTree<Entry>;
  using Branch = Base::Branch;
  using Chunk = Base::Chunk;

  // `combine(old, changes, out)` writes a chunk's new entries, and returns
  // their end.
  Handle Change(Handle node, Entries changes, const auto& combine) {
    if (changes.empty()) return node;
    arena_.Retire(node);
    const Branch* branch = this->BranchAt(node);
    if (branch == nullptr) {
      const size_t room = Base::kChunkEntries + changes.size();
      if (flat_.size() < room) flat_.resize(room);
      return Build({flat_.data(),
                    combine(this->EntriesAt(node), changes, flat_.data())});
    }
    const size_t split =
        std::lower_bound(changes.begin(), changes.end(), branch->separator) -
        changes.begin();
    const Handle left = Change(branch->left, changes.first(split), combine);
    const Handle right = Change(branch->right, changes.subspan(split), combine);
    if (IsBalanced(TreeSize(arena_, left), TreeSize(arena_, right))) {
      return Join(left, branch->separator, right);
    }
    flat_.clear();
    Dissolve(left);
    Dissolve(right);
    return Build(flat_);
  }

  static bool IsBalanced(uint64_t left, uint64_t right) {
    return left > 0 && right > 0 && left + right > Base::kChunkEntries &&
           std::max(left, right) <=
               (left + right) * 2 / 3 + Base::kChunkEntries;
  }

  // Appends the subtree's entries to `flat_`, and retires it.
  void Dissolve(Handle node) {
    arena_.Retire(node);
    if (const Branch* branch = this->BranchAt(node)) {
      Dissolve(branch->left);
      Dissolve(branch->right);
    } else {
      std::ranges::copy(this->EntriesAt(node), std::back_inserter(flat_));
    }
  }

  Handle Build(Entries entries) {
    if (entries.empty()) return kNull;
    if (entries.size() > Base::kChunkEntries) {
      const size_t half = entries.size() / 2;
      const Handle left = Build(entries.first(half));
      return Join(left, entries[half], Build(entries.subspan(half)));
    }
    const Handle node = arena_.Allocate();
    auto& chunk = arena_.At<Chunk>(node);
    chunk.count = entries.size();
    std::ranges::copy(entries, chunk.entries);
    return node;
  }

  Handle Join(Handle left, const Entry& separator, Handle right) {
    const Handle node = arena_.Allocate();
    const uint32_t left_count = TreeSize(arena_, left);
    arena_.At<Branch>(node) = {left_count + TreeSize(arena_, right), left_count,
                               left, right, separator};
    return node;
  }

  Arena& arena_;
  std::vector<Entry> flat_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CTREE_H_
