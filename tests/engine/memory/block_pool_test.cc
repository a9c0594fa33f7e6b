#include "engine/memory/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "engine/base/random.h"
#include "engine/memory/memory.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr size_t kPage = 4096;

TEST(BlockPoolTest, ReusesTheLowestGapThatFits) {
  const auto pool = Must(BlockPool::Create(1024));
  Buffer first = Must(pool->Allocate(100));
  const Buffer second = Must(pool->Allocate(1));
  Buffer slice = first.Slice(5, 5);
  first = {};
  EXPECT_THAT(pool->LentOffsets(), ElementsAre(0, 128));  // The slice holds it.
  slice = {};
  EXPECT_EQ(pool->OffsetOf(Must(pool->Allocate(129))), 192);
  EXPECT_EQ(pool->OffsetOf(Must(pool->Allocate(128))), 0);
}

TEST(BlockPoolTest, AllocatesOutsideTheRegionPastItsLimits) {
  const auto pool = Must(BlockPool::Create(size_t{1} << 20));
  EXPECT_EQ(pool->OffsetOf(Must(pool->Allocate(size_t{2} << 20))),
            std::nullopt);
  std::vector<Buffer> kept(BlockPool::kMaxBlocks + 1);
  for (Buffer& block : kept) block = Must(pool->Allocate(1));
  EXPECT_EQ(pool->OffsetOf(kept.back()), std::nullopt);
  EXPECT_EQ(pool->LentOffsets().size(), BlockPool::kMaxBlocks);
}

// qemu-user accepts this advice, but does not pass it on to the kernel.
bool SystemIgnoresRemoval([[maybe_unused]] const Buffer& shared) {
#ifdef MADV_REMOVE
  return madvise(shared.data(), kPage, MADV_REMOVE) == 0 &&
         shared.As<char>()[0] != 0;
#else
  return false;
#endif
}

TEST(BlockPoolTest, OnlyKeptBlocksOutliveThePool) {
  const Buffer region =
      Must(MapSharedMemory(Must(CreateSharedMemory(4 * kPage))));
  Buffer kept;
  {
    BlockPool pool(region);
    const Buffer dropped = Must(pool.Allocate(kPage));
    kept = Must(pool.Allocate(kPage));
    std::ranges::fill(region.As<char>(), 7);
  }
  const char first = region.As<char>()[0];
  if (SystemIgnoresRemoval(region)) GTEST_SKIP() << "MADV_REMOVE does nothing";
  EXPECT_EQ(first, 0);
  EXPECT_EQ(std::ranges::count(kept.As<char>(), 7), kPage);
  kept = {};
  EXPECT_EQ(std::ranges::count(region.As<char>(), 7), 0);
}

TEST(BlockPoolTest, RefusesClaimsThatOverlapOrOverrun) {
  const auto pool = Must(BlockPool::Create(1024));
  const Buffer held = Must(pool->Claim(256, 128));
  for (const auto& [offset, size] :
       std::vector<std::pair<uint64_t, uint64_t>>{{256, 1},
                                                  {320, 1},
                                                  {192, 65},
                                                  {960, 65},
                                                  {2048, 1},
                                                  {1, 1},
                                                  {0, 0},
                                                  {512, UINT64_MAX}}) {
    EXPECT_THAT(pool->Claim(offset, size), Fails(StatusCode::kDataLoss))
        << offset;
  }
  EXPECT_OK(pool->Claim(192, 64));
}

TEST(BlockPoolTest, ThreadsNeverShareABlock) {
  const auto pool = Must(BlockPool::Create(size_t{64} << 10));
  std::vector<std::jthread> threads;
  for (const char mark : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&, mark] {
      Random random(mark);
      std::vector<Buffer> held(8);
      for (int i = 0; i < 3000; ++i) {
        Buffer& block = held[random.Below(held.size())];
        ASSERT_EQ(std::ranges::count(block.As<char>(), mark), block.size());
        block = Must(pool->Allocate(random.Below(3000)));
        std::ranges::fill(block.As<char>(), mark);
      }
    });
  }
  threads.clear();
  EXPECT_THAT(pool->LentOffsets(), IsEmpty());
}

}  // namespace
}  // namespace aethergraph
