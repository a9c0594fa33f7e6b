#include "client/loader/loader.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <numeric>
#include <string>
#include <thread>

#include "client/transport/local_source.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::vector<Batch> Drain(Prefetcher& pass) {
  std::vector<Batch> batches;
  while (std::optional<Batch> batch = Must(pass.Next())) {
    batches.push_back(*std::move(batch));
  }
  return batches;
}

TEST(LoaderTest, GivesEachSeedOnceAndTheSameBytesAtAnyThreadCount) {
  const auto source = Must(LocalSource(
      std::make_shared<Store>(StoredGraph{RandomGraph(500, 5000, 4)})));
  Ids seeds(500);
  std::ranges::iota(seeds, 0);
  const auto pass = [&](size_t threads, uint64_t epoch) {
    const Loader loader = Must(Loader::Create(
        source, {seeds}, {{{{3, 3}}}, 16, true, false, {threads}}));
    std::string bytes;
    Ids seen;
    for (const Batch& batch : Drain(*loader.Start(9, epoch))) {
      bytes += BytesOf(batch);
      const Ids positions = IdsOf(batch, kNodes, kInputIds);
      seen.insert(seen.end(), positions.begin(), positions.end());
    }
    EXPECT_TRUE(seen != seeds && std::ranges::is_permutation(seen, seeds));
    return bytes;
  };
  EXPECT_TRUE(pass(1, 0) == pass(8, 0));
  EXPECT_FALSE(pass(1, 0) == pass(1, 1));
}

TEST(LoaderTest, PrefetchesAnyQuery) {
  const auto source = Must(LocalSource(
      std::make_shared<Store>(StoredGraph{GraphOf(3, {0, 1}, {1, 2})})));
  const Ids src = {0, 1, 2, 1, 0};
  const Ids dst = {1, 0, 0, 2, 2};
  const auto query = std::make_shared<const Query>(HasEdgesQuery{0, src, dst});
  const Loader loader = Must(Loader::CreateForQuery(
      source, {query, {"src", "dst"}}, {.batch_size = 2, .shuffle = true}));
  std::vector<int> answers(src.size(), -1);
  for (const Batch& batch : Drain(*loader.Start(1, 0))) {
    const auto positions = batch.Find(TypeId(), kInputIds)->As<int64_t>();
    for (size_t i = 0; i < positions.size(); ++i) {
      answers[positions[i]] = batch.fields[0].array.As<uint8_t>()[i];
    }
  }
  EXPECT_THAT(answers, ElementsAre(1, 0, 0, 1, 0));
  EXPECT_THAT(Loader::CreateForQuery(source, {query, {"nodes"}}, {}),
              Fails(StatusCode::kInvalidArgument, "has_edges has no array"));
}

TEST(PrefetcherTest, StaysABoundedWayAheadAndPutsErrorsInTheirPlace) {
  std::atomic<size_t> asked_for = 0;
  Prefetcher pass(200,
                  [&](size_t index, Cancelled) -> absl::StatusOr<Batch> {
                    EXPECT_LT(index, asked_for + 6);
                    if (index == 7) return absl::InternalError("seven");
                    if (index == 9) throw std::bad_alloc();
                    return Batch{.epoch = index};
                  },
                  {.threads = 3, .depth = 2});
  for (size_t i = 0; i < 200; ++i) {
    ++asked_for;
    const auto batch = pass.Next();
    if (i == 7) {
      EXPECT_THAT(batch, Fails(StatusCode::kInternal, "seven"));
    } else if (i == 9) {
      EXPECT_THAT(batch, Fails(StatusCode::kResourceExhausted, "of memory"));
    } else {
      EXPECT_THAT(Must(batch),
                  testing::Optional(testing::Field(&Batch::epoch, i)));
    }
  }
  EXPECT_FALSE(Must(pass.Next()).has_value());
}

TEST(PrefetcherTest, AWaitAndTheWorkCanBeCancelled) {
  Prefetcher pass(10,
                  [](size_t, Cancelled cancelled) {
                    while (!cancelled()) std::this_thread::yield();
                    return Batch();
                  },
                  {});
  EXPECT_THAT(pass.Next([] { return true; }), Fails(StatusCode::kCancelled));
}

TEST(PrefetcherTest, ALoneBatchIsMadeByItsCallerAndOutlastsACancelledTry) {
  Prefetcher pass(
      1,
      [caller = std::this_thread::get_id()](size_t, Cancelled cancelled) {
        EXPECT_EQ(std::this_thread::get_id(), caller);
        return Batch{.epoch = cancelled() ? 0U : 5U};
      },
      {});
  EXPECT_THAT(pass.Next([] { return true; }), Fails(StatusCode::kCancelled));
  EXPECT_THAT(Must(pass.Next()),
              testing::Optional(testing::Field(&Batch::epoch, 5)));
  EXPECT_FALSE(Must(pass.Next()).has_value());
}

}  // namespace
}  // namespace aethergraph
