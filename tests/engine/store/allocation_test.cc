// A program of its own, because it replaces operator new.

#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "engine/sampling/reader.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"

namespace {

size_t allocations = 0;
// Those with numbers from the first up to the second fail.
size_t first_failure = 0;
size_t end_of_failures = 0;

void Count() {
  const size_t number = allocations++;
  if (number >= first_failure && number < end_of_failures) {
    throw std::bad_alloc();
  }
}

}  // namespace

void* operator new(size_t size) { return Count(), std::malloc(size); }
void* operator new(size_t size, std::align_val_t alignment) {
  return Count(), std::aligned_alloc(static_cast<size_t>(alignment), size);
}

namespace aethergraph {
namespace {

int64_t PageFaults() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST(AllocationTest, TheSteadyStateAllocatesNothing) {
  const Store store({RandomGraph(200'000, 1'000'000, 16)});
  const auto pool = Must(BlockPool::Create(1 << 30));
  Reader reader;
  Random random(1);
  const Ids seeds = RandomIds(500, 200'000, random);
  const SamplingOptions options = {{{3, 40, -1}}};
  const auto sample = [&](int batches) {
    for (int i = 0; i < batches; ++i) {
      CHECK_OK(reader.Read(*store.Pin(),
                           SampleQuery{&options, seeds, random.Next()},
                           {*pool, 1 << 30, NeverCancelled}));
    }
  };
  sample(50);
  ASSERT_GT(allocations, 0);
  const size_t allocations_before = allocations;
  const int64_t faults_before = PageFaults();
  sample(200);
  EXPECT_EQ(allocations, allocations_before);
  EXPECT_LT(PageFaults() - faults_before,
            100);  // So nothing is mapped anew either.
}

// A live graph, and the model of it.
class Starved {
 public:
  Starved() {
    CHECK_OK(SaveGraph(temp_.path(), model_.base()));
    Reopen();
    for (int i = 0; i < 3; ++i) CHECK_OK(store_->Write(model_.NextBatch()));
  }

  // These fail `count` allocations after the first `spared`, and return whether
  // they got that far.
  bool Write(size_t spared, size_t count) {
    const std::string before = model_.Show();
    WriteBatch batch = model_.NextBatch();
    batch.key = "a key that is too long to lie inside its string";
    const auto [starved, ok] =
        Starve(spared, count, [&] { return store_->Write(batch).status(); });
    EXPECT_THAT(Shown(),
                testing::AnyOf(ok ? model_.Show() : before, model_.Show()));
    // Only a graph whose writes have stopped takes no look at a bad one.
    if (absl::IsResourceExhausted(store_->Write({{AddNodes{9, 1}}}).status())) {
      Reopen();
    }
    EXPECT_OK(store_->Write(batch));
    ExpectToGoOn();
    return starved;
  }

  bool Checkpoint(size_t spared, size_t count) {
    const bool starved =
        Starve(spared, count, [&] { return store_->Checkpoint(); }).starved;
    ExpectToGoOn();
    return starved;
  }

 private:
  struct Outcome {
    bool starved;
    bool ok;
  };

  static Outcome Starve(size_t spared, size_t count, const auto& work) {
    first_failure = allocations + spared;
    end_of_failures = first_failure + count;
    const absl::Status status = work();
    end_of_failures = 0;
    const bool starved = allocations > first_failure;
    if (!status.ok()) {
      EXPECT_THAT(status, Fails(StatusCode::kResourceExhausted, "of memory"));
    }
    return {starved, status.ok()};
  }

  void ExpectToGoOn() {
    const std::string before = model_.Show();
    {
      const PinnedSnapshot pinned = store_->Pin();
      for (int i = 0; i < 3; ++i) EXPECT_OK(store_->Write(model_.NextBatch()));
      EXPECT_EQ(LiveModel::Show(*pinned), before);
    }
    EXPECT_EQ(Shown(), model_.Show());
    Reopen();
    EXPECT_EQ(Shown(), model_.Show());
  }

  std::string Shown() const { return LiveModel::Show(*store_->Pin()); }

  void Reopen() {
    store_.reset();
    store_ = Must(Store::Open(temp_.path(), {.auto_checkpoint = false,
                                             .warn = [](std::string_view) {}}));
  }

  const TempDir temp_{"/dev/shm/"};  // Where thousands of syncs take no time.
  LiveModel model_{EntryKind::kTimed, 3};
  std::shared_ptr<Store> store_;
};

// Memory runs out for a moment, or for good.
TEST(AllocationTest, AWriteThatRunsOutAnywhereIsWholeOrAbsent) {
  for (const size_t count : {1, 1'000'000}) {
    size_t spared = 0;
    while (Starved().Write(spared, count) && !HasFailure()) ++spared;
    EXPECT_GT(spared, 30) << count;
  }
}

TEST(AllocationTest, ACheckpointThatRunsOutAnywhereLosesNothing) {
  for (const size_t count : {1, 1'000'000}) {
    size_t spared = 0;
    while (Starved().Checkpoint(spared, count) && !HasFailure()) ++spared;
    EXPECT_GT(spared, 300) << count;
  }
}

}  // namespace
}  // namespace aethergraph
