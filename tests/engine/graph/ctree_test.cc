#include "engine/graph/ctree.h"

#include <cmath>
#include <set>
#include <vector>

#include "engine/base/random.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

struct Gauge : CTree<uint32_t> {
  using CTree::CTree;

  // The number of branches on the longest path.
  size_t Depth(Handle node) const {
    const Branch* branch = BranchAt(node);
    return branch == nullptr
               ? 0
               : 1 + std::max(Depth(branch->left), Depth(branch->right));
  }
};

using Values = std::vector<uint32_t>;

void ExpectSet(const CTree<uint32_t>& trees, Handle root,
               const std::set<uint32_t>& expected, uint32_t bound) {
  Values found;
  trees.ForEach(root, [&](uint32_t value) { found.push_back(value); });
  ASSERT_EQ(found, Values(expected.begin(), expected.end()));
  for (uint32_t value = 0, members = 0; value < bound; ++value) {
    ASSERT_EQ(trees.Find(root, value) != nullptr, expected.contains(value));
    ASSERT_EQ(expected.contains(value) ? trees.At(root, members++)
                                       : trees.Absent(root, value - members),
              value);
  }
}

TEST(CTreeTest, EveryVersionStaysTheSetThatItWas) {
  constexpr uint32_t kBound = 700;
  Arena arena;
  CTreeWriter<uint32_t> trees(arena);
  Random random(1);
  std::vector<std::pair<Handle, std::set<uint32_t>>> versions(1);
  for (int step = 0; step < 300; ++step) {
    auto [root, model] = versions.back();
    const bool insert = random.Below(10) < (step / 50 % 2 == 0 ? 8 : 2);
    std::set<uint32_t> changes;
    for (uint64_t left = random.Below(uint64_t{2} << random.Below(9)); left > 0;
         --left) {
      const uint32_t value = random.Below(kBound);
      if (insert ? model.insert(value).second : model.erase(value) > 0) {
        changes.insert(value);
      }
    }
    const Values sorted(changes.begin(), changes.end());
    versions.emplace_back(
        insert ? trees.Insert(root, sorted) : trees.Erase(root, sorted), model);
  }
  for (const auto& [root, model] : versions) {
    ExpectSet(trees, root, model, kBound);
  }
}

TEST(CTreeTest, AscendingChangesKeepItShallowAndItsMemoryIsReused) {
  constexpr uint32_t kCount = 100'000;
  Arena arena;
  CTreeWriter<uint32_t> trees(arena);
  Handle root = kNull;
  for (uint32_t step = 0; step < 2 * kCount; ++step) {
    const uint32_t value = step % kCount;
    root = step < kCount ? trees.Insert(root, {&value, 1})
                         : trees.Erase(root, {&value, 1});
    arena.Advance(step, step);
    if (step % 997 == 0) {
      ASSERT_LE(Gauge(arena).Depth(root),
                std::log(TreeSize(arena, root)) / std::log(1.5));
    }
  }
  EXPECT_EQ(root, kNull);
  EXPECT_LE(arena.bytes(), 2 * kHugePage);
}

}  // namespace
}  // namespace aethergraph
