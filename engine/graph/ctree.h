// A persistent (copy-on-write) sorted set whose leaves are chunks of one cache
// line, after the C-trees of Aspen (Dhulipala, Blelloch and Shun, PLDI 2019).
//
// A change copies the path to each chunk that it touches and returns a new
// root, so every earlier root still refers to the set as it was. Invariants:
// 1. Every node starts with the number of entries under it. The node is a chunk
//    if that many fit in one, and a branch otherwise, so it needs no tag. kNull
//    is the empty chunk.
// 2. A branch's left entries are less than its separator, and its right entries
//    are not.
// 3. Neither side of a branch has more than 2/3 of the branch's entries plus
//    one chunk. A branch that would break this rule is rebuilt, as in a
//    scapegoat tree (Galperin and Rivest, SODA 1993), so the depth and the
//    amortised cost of a change are logarithmic.

#ifndef AETHERGRAPH_ENGINE_GRAPH_CTREE_H_
#define AETHERGRAPH_ENGINE_GRAPH_CTREE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

#include "engine/graph/branch_memo.h"
#include "engine/memory/arena.h"

namespace aethergraph {

// Returns the number of entries in a tree, whatever their type.
inline uint32_t TreeSize(const Arena& arena, Handle root) {
  return arena.At<uint32_t>(root);
}

// Reads the trees in an arena; each method takes the root of one. `Entry` must
// be trivially copyable, aligned to 4 bytes, and ordered by `<`.
template <class Entry>
class CTree {
 public:
  static constexpr uint32_t kChunkEntries =
      (kCacheLine - sizeof(uint32_t)) / sizeof(Entry);

  struct Chunk {
    uint32_t count;
    Entry entries[kChunkEntries];
  };

  explicit CTree(const Arena& arena) : arena_(arena) {}

  // `node` must be a chunk. It fills a cache line, all of which may be read.
  const Chunk& ChunkAt(Handle node) const { return arena_.At<Chunk>(node); }

  // Returns the entry that has `rank` entries before it.
  const Entry& At(Handle node, uint32_t rank) const {
    while (const Branch* branch = BranchAt(node)) {
      const bool left = rank < branch->left_count;
      node = left ? branch->left : branch->right;
      rank -= left ? 0 : branch->left_count;
    }
    return EntriesAt(node)[rank];
  }

  // Descend and FindInChunk look for the item at `rank` in the merge of a tree
  // with some other sorted list, of which `others_before(entry)` items come
  // before an entry.
  //
  // Descend moves `node`, which must be a branch, to the child in which the
  // search goes on, and subtracts the entries that it passes from `rank`. It
  // returns whether that child is a branch too, without reading it. Stepping
  // through many trees in turn lets their cache misses overlap.
  bool Descend(Handle& node, uint32_t& rank, const auto& others_before) const {
    const Branch* branch = &arena_.At<Branch>(node);
    // Select with a mask, because an `if` would be mispredicted half the time.
    const uint32_t right = -uint32_t{rank >= others_before(branch->separator) +
                                                 branch->left_count};
    node = branch->left ^ ((branch->left ^ branch->right) & right);
    rank -= branch->left_count & right;
    const uint32_t left_count = branch->left_count;
    return (left_count ^ ((left_count ^ (branch->count - left_count)) &
                          right)) > kChunkEntries;
  }

  // Returns the item if it is an entry. Otherwise returns null, and leaves its
  // rank in the other list in `rank`.
  const Entry* FindInChunk(Handle node, uint32_t& rank,
                           const auto& others_before) const {
    const auto& [count, entries] = ChunkAt(node);
    uint32_t passed = 0;
    uint32_t reached = 0;
    // The loop has a fixed length, so that it is never mispredicted.
    for (uint32_t i = 0; i < kChunkEntries; ++i) {
      const uint32_t own =
          (others_before(entries[i]) + i) | -uint32_t{i >= count};
      passed += own < rank ? 1 : 0;
      reached += own <= rank ? 1 : 0;
    }
    rank -= passed;
    return reached > passed ? &entries[passed] : nullptr;
  }

  // Returns the entry that is equivalent to `key`, or null.
  const Entry* Find(Handle node, const Entry& key) const {
    while (const Branch* branch = BranchAt(node)) {
      node = key < branch->separator ? branch->left : branch->right;
    }
    const Chunk& chunk = ChunkAt(node);
    const uint32_t rank = RankInChunk(chunk, key);
    // Both sides are evaluated, because the first cannot be predicted.
    const Entry& next = chunk.entries[std::min(rank, kChunkEntries - 1)];
    return int{rank < chunk.count} & int{!(key < next)} ? &next : nullptr;
  }

  // Returns the number of entries that are less than `key`.
  uint32_t Rank(Handle node, const Entry& key) const {
    uint32_t rank = 0;
    while (const Branch* branch = BranchAt(node)) {
      const bool left = key < branch->separator;
      node = left ? branch->left : branch->right;
      rank += left ? 0 : branch->left_count;
    }
    return rank + RankInChunk(ChunkAt(node), key);
  }

  // Returns the `rank`-th integer, counting from 0, that is not in a tree of
  // integers. For the set {0, 2}, ranks 0, 1 and 2 give 1, 3 and 4.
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

  // Calls `visit(entry)` for each entry, in ascending order.
  void ForEach(Handle node, const auto& visit) const {
    if (const Branch* branch = BranchAt(node)) {
      ForEach(branch->left, visit);
      ForEach(branch->right, visit);
    } else {
      for (const Entry& entry : EntriesAt(node)) visit(entry);
    }
  }

 protected:
  struct Branch {
    uint32_t count;
    uint32_t left_count;
    Handle left;
    Handle right;
    Entry separator;
    mutable BranchMemo memo = {};  // The only part that readers write.
  };

  // Returns the number of the chunk's entries that are less than `key`. The
  // loop has a fixed length, so that it is never mispredicted.
  static uint32_t RankInChunk(const Chunk& chunk, const Entry& key) {
    uint32_t rank = 0;
    for (uint32_t i = 0; i < kChunkEntries; ++i) {
      rank += uint32_t{i < chunk.count} & uint32_t{chunk.entries[i] < key};
    }
    return rank;
  }

  // Returns null if `node` is a chunk.
  const Branch* BranchAt(Handle node) const {
    return TreeSize(arena_, node) > kChunkEntries ? &arena_.At<Branch>(node)
                                                  : nullptr;
  }

  std::span<const Entry> EntriesAt(Handle chunk) const {
    return {ChunkAt(chunk).entries, TreeSize(arena_, chunk)};
  }

 private:
  const Arena& arena_;
};

// Makes new versions of trees. Only the arena's writer thread may use it. Each
// change retires the slots of the old tree that the new one does not share.
template <class Entry>
class CTreeWriter : public CTree<Entry> {
 public:
  using Entries = std::span<const Entry>;

  explicit CTreeWriter(Arena& arena) : CTree<Entry>(arena), arena_(arena) {}

  // Returns the root of the tree with `entries` added. They must be sorted, and
  // none may be in the tree already.
  Handle Insert(Handle root, Entries entries) {
    if (entries.size() == 1 && TreeSize(arena_, root) < Base::kChunkEntries) {
      return InsertInChunk(root, entries[0]);
    }
    return Change(root, entries, [](Entries old, Entries added, auto out) {
      return std::merge(old.begin(), old.end(), added.begin(), added.end(),
                        out);
    });
  }

  // Returns the root of the tree without `entries`, which must be sorted.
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

  // Adds one entry to a chunk that has room, without a branch. Most inserts
  // into a large graph are of this kind.
  Handle InsertInChunk(Handle node, const Entry& entry) {
    const Chunk& old = this->ChunkAt(node);
    const uint32_t rank = Base::RankInChunk(old, entry);
    const Handle copy = arena_.Allocate();
    auto& chunk = arena_.At<Chunk>(copy);
    chunk.count = old.count + 1;
    for (uint32_t i = 0; i + 1 < Base::kChunkEntries; ++i) {
      chunk.entries[i + (i >= rank ? 1 : 0)] = old.entries[i];
    }
    chunk.entries[rank] = entry;
    arena_.Retire(node);
    return copy;
  }

  // Applies the sorted `changes` to the subtree at `node`, and returns its new
  // root. `combine(old, changes, out)` writes one chunk's new entries to `out`,
  // and returns their end.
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
    FlattenAndRetire(left);
    FlattenAndRetire(right);
    return Build(flat_);
  }

  static bool IsBalanced(uint64_t left, uint64_t right) {
    return left > 0 && right > 0 && left + right > Base::kChunkEntries &&
           std::max(left, right) <=
               (left + right) * 2 / 3 + Base::kChunkEntries;
  }

  // Appends the subtree's entries to `flat_`, and retires it.
  void FlattenAndRetire(Handle node) {
    arena_.Retire(node);
    if (const Branch* branch = this->BranchAt(node)) {
      FlattenAndRetire(branch->left);
      FlattenAndRetire(branch->right);
    } else {
      std::ranges::copy(this->EntriesAt(node), std::back_inserter(flat_));
    }
  }

  // Builds a balanced tree of the sorted `entries`.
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

  // Makes a branch over two subtrees.
  Handle Join(Handle left, const Entry& separator, Handle right) {
    const Handle node = arena_.Allocate();
    const uint32_t left_count = TreeSize(arena_, left);
    std::construct_at(&arena_.At<Branch>(node),
                      left_count + TreeSize(arena_, right), left_count, left,
                      right, separator);
    return node;
  }

  Arena& arena_;
  std::vector<Entry> flat_;  // The entries of a subtree being rebuilt.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CTREE_H_
