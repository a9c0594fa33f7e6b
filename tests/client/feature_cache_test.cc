#include <optional>
#include <thread>

#include "client/cache/cached_source.h"
#include "client/cache/device_queue.h"
#include "client/cache/host_memory.h"
#include "client/cache/slot_index.h"
#include "client/transport/local_source.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

SlotIndex IndexOf(uint64_t nodes, size_t slots, uint64_t epoch) {
  SlotIndex index(epoch);
  CHECK_OK(index.Grow(nodes));
  index.SetSlots(slots);
  return index;
}

// Does what a batch does, and returns the ids that it did not find.
Ids Use(SlotIndex& index, const Ids& ids, uint64_t epoch) {
  std::vector<uint32_t> slots(ids.size());
  std::vector<uint32_t> positions;
  index.Find(ids, epoch, 0, slots, positions);
  Ids missed;
  for (const uint32_t position : positions) missed.push_back(ids[position]);
  index.CountUses(ids);
  index.Place(missed, epoch);
  return missed;
}

TEST(SlotIndexTest, ARowServesOnlyTheEpochsInWhichItIsKnownToHold) {
  SlotIndex index = IndexOf(5, 5, 5);
  EXPECT_THAT(Use(index, {2, 3, 3}, 5), ElementsAre(2, 3, 3));
  EXPECT_EQ(index.rows(), 2);
  EXPECT_THAT(Use(index, {2, 4}, 4), ElementsAre(2, 4));
  EXPECT_THAT(Use(index, {2, 4}, 6), ElementsAre(2, 4));
  index.Advance(9, Ids{3});
  EXPECT_THAT(Use(index, {2, 3, 4}, 7), ElementsAre(3, 4));
  EXPECT_THAT(Use(index, {2, 3, 4}, 9), ElementsAre(3));
  EXPECT_THAT(Use(index, {2, 3, 4}, 9), IsEmpty());
  EXPECT_THAT(Use(index, {2, 3, 4}, 8), ElementsAre(3));
  index.Advance(uint64_t{1} << 33, {});
  EXPECT_THAT(Use(index, {2}, uint64_t{1} << 33), ElementsAre(2));
}

TEST(SlotIndexTest, TheMostUsedRowsStayUntilOthersAreUsedMore) {
  SlotIndex index = IndexOf(1000, 2, 0);
  for (int64_t rare = 10; rare < 500; ++rare) {
    const Ids missed = Use(index, {rare, 1, 2}, 0);
    if (rare > 15) ASSERT_THAT(missed, ElementsAre(rare));
  }
  for (int i = 0; i < 2000; ++i) Use(index, {3, 4}, 0);
  EXPECT_THAT(Use(index, {1, 2, 3, 4}, 0), ElementsAre(1, 2));
}

constexpr uint64_t kCount = 300;
constexpr uint64_t kRowBytes = 4 * sizeof(float);

std::shared_ptr<Source> LiveGraph(const LiveOptions& options = {}) {
  return Must(LocalSource(
      Must(Store::InMemory({RandomGraph(kCount, 3000, 4)}, options))));
}

std::shared_ptr<FeatureCache> CacheOf(
    uint64_t rows,
    std::shared_ptr<CacheMemory> memory = std::make_shared<HostMemory>()) {
  return std::make_shared<FeatureCache>(rows * kRowBytes, std::move(memory),
                                        Must(BlockPool::Create(64 << 20)));
}

NamedArray RowsOf(size_t count, float value) {
  return {"x",
          ArrayOf(DType::kFloat32, std::vector(4 * count, value), {count, 4})};
}

void Write(Source& graph, const Operation& operation) {
  CHECK_OK(graph.Write({{operation}}, NeverCancelled).status());
}

Batch ReadX(Source& source, const Ids& ids) {
  return Must(
      source.Read(FeaturesQuery{kNodes, "x", ids, true}, NeverCancelled));
}

TEST(FeatureCacheTest, ThreadsAtTheirOwnEpochsGetTheirRowsBesideAWriter) {
  for (const uint64_t rows : {kCount / 3, 2 * kCount}) {
    const auto graph = LiveGraph();
    const auto cache = CacheOf(rows);
    const auto stats = std::make_shared<CacheStats>();
    const auto read = [&](uint64_t seed) {
      Random random(seed);
      for (int pins = 0; pins < 60; ++pins) {
        Write(*graph,
              UpdateFeatures{
                  kNodes, Int64s(RandomIds(9, kCount, random)),
                  RowsOf(9, static_cast<float>(random.Below(1 << 20)))});
        if (pins % 20 == 0) CHECK_OK(graph->Checkpoint(NeverCancelled));
        const auto pinned = Must(graph->Pin(NeverCancelled));
        const auto cached = WithFeatureCache(pinned, cache, stats);
        for (uint64_t reads = 0; reads < 2 * seed; ++reads) {
          const Ids ids = RandomIds(100, kCount, random);
          ASSERT_TRUE(BytesOf(ReadX(*cached, ids)) ==
                      BytesOf(ReadX(*pinned, ids)));
        }
      }
    };
    {
      const std::jthread threads[] = {
          std::jthread(read, 1), std::jthread(read, 2), std::jthread(read, 3),
          std::jthread(read, 4)};
    }
    EXPECT_GT(stats->hits, stats->misses / 10);
    EXPECT_LE(cache->bytes(), rows * kRowBytes);
  }
}

TEST(FeatureCacheTest, RowsThatRdmaReadsTooLateAreCorrected) {
  const Operation writes[] = {
      UpdateFeatures{kNodes, Int64s({1, 7}), RowsOf(2, -1)},
      ReplaceAttribute{kNodes, RowsOf(kCount, -1)}};
  for (const Operation& write : writes) {
    const auto graph =
        LiveGraph({.residents = [](const std::string&) { return true; }});
    const Ids ids = {0, 1, 2, 1};
    const std::string before = BytesOf(ReadX(*graph, ids));
    // Like RDMA, this reads the newest rows, here just after a write.
    const RdmaRead newest = [&](std::string_view, std::string_view,
                                std::span<const int64_t> wanted, Cancelled) {
      Write(*graph, write);
      return std::optional(ReadX(*graph, ToVector(wanted)).fields[0].array);
    };
    const auto cached = WithFeatureCache(
        graph, CacheOf(kCount), std::make_shared<CacheStats>(), newest);
    const auto pinned = Must(graph->Pin(NeverCancelled));
    EXPECT_TRUE(BytesOf(ReadX(*cached, ids)) == before);
    EXPECT_FALSE(BytesOf(ReadX(*graph, ids)) == before);
    const Batch overwritten = Must(pinned->Read(
        FeaturesQuery{kNodes, "x", ids, true, true}, NeverCancelled));
    const bool replaced = std::holds_alternative<ReplaceAttribute>(write);
    EXPECT_EQ(IdsOf(overwritten, kNodes, kResult),
              replaced ? Ids({0, 1, 2, 3}) : Ids({1, 3}));
  }
}

TEST(DeviceQueueTest, AnotherBatchIsReadEarlyOnlyIfAWriteFollowsIt) {
  using Action = DeviceQueue::Step::Action;
  const auto queue = std::make_shared<DeviceQueue>();
  const auto cached = WithFeatureCache(LiveGraph(), CacheOf(kCount, queue),
                                       std::make_shared<CacheStats>());
  const auto actions_for = [&](const Batch& batch) {
    std::vector<Action> actions;
    for (const auto& step :
         queue->TakeStepsFor(IdsOf(batch, kNodes, "cached/x")[0])) {
      actions.push_back(step.action);
    }
    return actions;
  };
  const Batch cold = ReadX(*cached, {1, 2});
  ReadX(*cached, {3});  // This batch is dropped, and its read with it.
  const Batch first = ReadX(*cached, {1, 3});
  const Batch second = ReadX(*cached, {2});
  EXPECT_THAT(actions_for(second),
              ElementsAre(Action::kResize, Action::kRead, Action::kWrite,
                          Action::kWrite, Action::kRead));
  EXPECT_THAT(actions_for(cold), IsEmpty());
  EXPECT_THAT(actions_for(first), ElementsAre(Action::kRead));
}

}  // namespace
}  // namespace aethergraph
