#include "rdma/card_feed.h"

#include <bit>
#include <cstring>
#include <deque>

#include "engine/base/status.h"
#include "proto/wire.h"
#include "rdma/gpu_stage.h"
#include "rdma/host_stage.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr uint32_t kNodes = 1024;
constexpr size_t kRowBytes = 400;
constexpr size_t kSlotBytes = SlotBytes(kRowBytes);

// Reads this process's memory, as late as a card may: when it is waited for.
class LateQueue final : public ReadQueue {
 public:
  size_t max_chain_length() const override { return 256; }

  absl::Status Post(std::span<const RemoteSlot> slots, size_t bytes,
                    std::byte* out, uint32_t) override {
    EXPECT_EQ(bytes, kSlotBytes);
    EXPECT_LE(slots.size(), max_chain_length());
    EXPECT_LT(chains_.size(), kChainsInFlight);
    chains_.emplace_back(ToVector(slots), out);
    reads += slots.size();
    return absl::OkStatus();
  }

  absl::Status Await(Cancelled) override {
    CHECK(!chains_.empty());
    for (std::byte* out = chains_.front().second;
         const RemoteSlot slot : chains_.front().first) {
      std::memcpy(out, std::bit_cast<void*>(slot.address), arriving_bytes);
      out += kSlotBytes;
    }
    chains_.pop_front();
    return absl::OkStatus();
  }

  size_t reads = 0;
  size_t arriving_bytes = kSlotBytes;  // The rest of each slot is lost.

 private:
  std::deque<std::pair<std::vector<RemoteSlot>, std::byte*>> chains_;
};

// Counts the fills, each of which costs a GPU one launch.
class CountingFeed final : public Feed {
 public:
  explicit CountingFeed(Feed& feed) : feed_(feed) {}

  size_t SlotsPerFill(size_t room) const override {
    return feed_.SlotsPerFill(room);
  }
  absl::Status Start(WantedRows wanted, size_t part, std::byte* at) override {
    ++fills;
    return feed_.Start(wanted, part, at);
  }
  absl::Status Finish() override { return feed_.Finish(); }

  size_t fills = 0;

 private:
  Feed& feed_;
};

// Every byte of node i's row is i % 251. Node 0 has never been written.
class CardFeedTest : public testing::Test {
 protected:
  CardFeedTest() {
    std::vector<uint8_t> bytes(kNodes * kRowBytes);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i / kRowBytes % 251;
    slots_ = MakeSlots(
        {DType::kUInt8, {kNodes, kRowBytes}, Buffer::Borrow<uint8_t>(bytes)},
        Wanted(kNodes, 1));
    std::fill_n(slots_.begin(), SlotWords(kRowBytes), 0);
    v1::RdmaTable message;
    *message.mutable_attribute() =
        wire::Encode(AttributeInfo{"x", DType::kUInt8, {kRowBytes}});
    message.set_rows(kNodes);
    message.set_segment_rows(kNodes);
    v1::RdmaRegion& region = *message.add_regions();
    region.set_rows(kNodes);
    region.set_address(std::bit_cast<uintptr_t>(slots_.data()));
    table_ = Must(RemoteTable::From(message));
  }

  static std::vector<WantedRow> Wanted(uint32_t count, uint32_t stride) {
    std::vector<WantedRow> wanted(count);
    for (uint32_t i = 0; i < count; ++i) wanted[i] = {i * stride % kNodes, i};
    return wanted;
  }

  // Gathers and checks the rows, and returns the number of fills.
  absl::StatusOr<size_t> Gather(std::span<LateQueue> queues, Stage& stage,
                                WantedRows wanted) {
    std::vector<ReadQueue*> pointers;
    for (LateQueue& queue : queues) pointers.push_back(&queue);
    CardFeed card(pointers, 0, table_, kSlotBytes, NeverCancelled);
    CountingFeed feed(card);
    const Array out =
        Must(stage.NewRows(DType::kUInt8, {wanted.size(), kRowBytes})).array;
    AG_ASSIGN_OR_RETURN(const auto torn, Transfer(feed, stage, wanted, out));
    EXPECT_THAT(torn, IsEmpty());
    EXPECT_TRUE(std::ranges::all_of(wanted, [&](WantedRow row) {
      return out.As<uint8_t>()[row.position * kRowBytes] == row.id % 251;
    }));
    return feed.fills;
  }

  std::unique_ptr<Stage> NewStage(size_t part_bytes) {
    return Must(NewHostStage(part_bytes, *pool_));
  }

 private:
  const std::unique_ptr<BlockPool> pool_ = Must(BlockPool::Create(1 << 20));
  std::vector<uint64_t> slots_;
  RemoteTable table_;
};

TEST_F(CardFeedTest, AnyNumberOfRowsArrivesOverAnyNumberOfQueues) {
  for (const size_t part_bytes : {kSlotBytes, Stage::PartBytesFor(kRowBytes),
                                  GpuPartBytesFor(kRowBytes)}) {
    const std::unique_ptr<Stage> stage = NewStage(part_bytes);
    for (const size_t count : {1, 2, 3, 7}) {
      std::vector<LateQueue> queues(count);
      for (const uint32_t rows : {1, 5, 256, 257, 2049, 50'001}) {
        EXPECT_OK(Gather(queues, *stage, Wanted(rows, 7)));
      }
    }
  }
}

TEST_F(CardFeedTest, ALargeGatherTakesFewLaunchesAndSharesItsReadsEvenly) {
  constexpr uint32_t kRows = 470'000;
  std::vector<LateQueue> queues(4);
  EXPECT_LT(Must(Gather(queues, *NewStage(GpuPartBytesFor(kRowBytes)),
                        Wanted(kRows, 7))),
            50);
  for (const LateQueue& queue : queues) {
    EXPECT_NEAR(queue.reads, kRows / 4.0, 512);
  }
}

TEST_F(CardFeedTest, AReadThatNeverArrivesIsNotTakenForABlankRow) {
  std::vector<LateQueue> queues(2);
  queues[1].arriving_bytes = 0;
  EXPECT_THAT(Gather(queues, *NewStage(4096), Wanted(2, 1)),
              Fails(StatusCode::kDataLoss, "never arrived in host memory"));
}

TEST_F(CardFeedTest, NorIsItTakenForTheSameRowOfAnEarlierGather) {
  const std::unique_ptr<Stage> stage = NewStage(4096);
  std::vector<LateQueue> queues(1);
  // A head of zero that arrives alone must not pass either.
  for (const size_t arriving_bytes : {0, 8}) {
    queues[0].arriving_bytes = kSlotBytes;
    ASSERT_OK(Gather(queues, *stage, Wanted(3, 1)));
    queues[0].arriving_bytes = arriving_bytes;
    EXPECT_THAT(Gather(queues, *stage, Wanted(3, 1)),
                Fails(StatusCode::kDataLoss));
  }
}

}  // namespace
}  // namespace aethergraph
