// Writers stay within the memory that is set aside for changes.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>

#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

using namespace std::chrono_literals;

// Holds a checkpoint at its first index file, and leaves the log alone.
class HeldCheckpoints final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path) override {
    if (path.extension() == ".bin" && held) {
      reached = true;
      held.wait(true);
    }
    return FileSystem::Create(path);
  }

  std::atomic<bool> held = false;
  std::atomic<bool> reached = false;
};

TEST(WaitingTest, WritersWaitForTheCheckpointThatTheirMemoryStarted) {
  constexpr uint64_t kNodeCount = 1 << 20;
  constexpr size_t kBatch = 4096;
  std::atomic<uint64_t> batches = 150;
  const TempDir temp;
  HeldCheckpoints files;
  const auto store = Must(Store::Open(temp.path(), {.checkpoint_bytes = 1 << 30,
                                                    .change_bytes = 20 << 20,
                                                    .files = &files}));
  ASSERT_OK(store->Write({{AddNodes{0, kNodeCount}}}));
  files.held = true;
  std::future<void> writer = std::async(std::launch::async, [&] {
    Random random(1);
    for (uint64_t i = 0; i < batches; ++i) {
      EXPECT_OK(store->Write(
          {{InsertEdges{0, Int64s(RandomIds(kBatch, kNodeCount, random)),
                        Int64s(RandomIds(kBatch, kNodeCount, random))}}}));
    }
  });
  // The writer has stopped once the epoch stands still beside the checkpoint.
  uint64_t epoch = 0;
  while (writer.wait_for(500ms) != std::future_status::ready &&
         (!files.reached || epoch != store->Pin()->epoch())) {
    epoch = store->Pin()->epoch();
  }
  EXPECT_TRUE(files.reached);
  EXPECT_LT(store->Pin()->epoch(), batches / 2);

  // The writer goes on once the checkpoint does.
  batches = store->Pin()->epoch() + 3;
  files.held = false;
  files.held.notify_all();
  writer.get();
  EXPECT_EQ(store->Pin()->epoch(), 1 + batches);
}

}  // namespace
}  // namespace aethergraph
