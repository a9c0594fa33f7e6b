#include "rdma/host_stage.h"

#include <atomic>
#include <numeric>
#include <thread>

#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

constexpr size_t kWords = 62;  // With head and tail, eight cache lines.
constexpr size_t kRowBytes = kWords * sizeof(uint64_t);
constexpr size_t kLineWords = kCacheLine / sizeof(uint64_t);

// As one RDMA READ may: a cache line at a time, in any order.
std::vector<uint64_t> CopyShuffled(std::span<uint64_t> slot, Random& random) {
  std::vector<size_t> lines(slot.size() / kLineWords);
  for (size_t i = 0; i < lines.size(); ++i) {
    lines[i] = i;
    std::swap(lines[i], lines[random.Below(i + 1)]);
  }
  std::vector<uint64_t> copy(slot.size());
  for (const size_t line : lines) {
    for (size_t i = line * kLineWords; i < (line + 1) * kLineWords; ++i) {
      copy[i] = std::atomic_ref(slot[i]).load(std::memory_order_acquire);
    }
    // So that the writer gets in between even on one core.
    if (random.Below(64) == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(1));
    }
  }
  return copy;
}

bool IsUniform(std::span<const uint64_t> words) {
  return std::ranges::count(words, words.front()) == std::ssize(words);
}

TEST(HostStageTest, AShuffledCopyFoolsHeadEqualsTailButNeverTheChecksum) {
  const auto table = Must(FeatureTable::Resident({}, kRowBytes));
  const auto write = [&](uint64_t epoch) {
    const std::vector<uint64_t> row(kWords, epoch);
    CHECK_OK(table->Write(0, std::as_bytes(std::span(row)), epoch));
    table->Reclaim(epoch);
  };
  write(1);
  // The same slot, as it would be with the version for a tail.
  std::vector<uint64_t> plain(kWords + 2);
  const std::jthread writer([&](const std::stop_token& stop) {
    for (uint64_t epoch = 2; !stop.stop_requested(); ++epoch) {
      write(epoch);
      std::atomic_ref(plain[0]).store(2 * epoch - 1, std::memory_order_release);
      for (size_t i = 1; i < plain.size(); ++i) {
        std::atomic_ref(plain[i]).store(2 * epoch, std::memory_order_release);
      }
      std::atomic_ref(plain[0]).store(2 * epoch, std::memory_order_release);
      std::this_thread::yield();
    }
  });

  Random random(1);
  uint64_t accepted = 0;
  uint64_t fooled = 0;
  std::vector<WantedRow> torn;
  for (int round = 0; round < 10'000'000 &&
                      std::min({accepted, fooled * 20, torn.size()}) < 2000;
       ++round) {
    const auto slot =
        CopyShuffled(table->SegmentSlots(0).first(kWords + 2), random);
    std::vector<uint64_t> row(kWords);
    const size_t torn_before = torn.size();
    const WantedRow wanted[] = {{0, 0}};
    CompactSlots(slot.data(), wanted, kRowBytes,
                 reinterpret_cast<std::byte*>(row.data()), torn);
    if (torn.size() == torn_before) {
      ASSERT_TRUE(IsUniform(row));
      ASSERT_EQ(2 * row[0], slot[0]);
      ++accepted;
    }
    const std::vector<uint64_t> weak = CopyShuffled(plain, random);
    if (weak.front() % 2 == 0 && weak.front() == weak.back() &&
        !IsUniform(weak)) {
      ++fooled;
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GT(torn.size(), 0);
  EXPECT_GT(fooled, 0);
}

TEST(HostStageTest, EveryInstructionSetAgreesAtEverySize) {
  const auto pool = Must(BlockPool::Create(1 << 20));
  const auto stage = Must(NewHostStage(1024, *pool));
  std::vector<WantedRow> wanted(50);
  for (uint32_t i = 0; i < wanted.size(); ++i) wanted[i] = {1000 - i, i};
  ForEachIsa([&] {
    for (uint64_t row_bytes = 1; row_bytes < 300; row_bytes += 7) {
      std::vector<uint8_t> bytes(wanted.size() * row_bytes);
      std::ranges::iota(bytes, 1);
      const Array rows =
          ArrayOf(DType::kUInt8, bytes, {wanted.size(), row_bytes});
      std::vector<uint64_t> slots = MakeSlots(rows, wanted);
      const Array out = Must(stage->NewRows(rows.dtype, rows.shape)).array;
      const auto torn = [&] {
        return Must(
            Transfer(std::as_bytes(std::span(slots)), *stage, wanted, out));
      };
      EXPECT_THAT(torn(), IsEmpty());
      EXPECT_EQ(BytesOf(out.data), BytesOf(rows.data));
      slots[slots.size() - 2] ^= 1;
      EXPECT_THAT(torn(), ElementsAre(testing::FieldsAre(951, 49)));
    }
  });
}

TEST(ResidentTableTest, KeepsItsSlotsAndOldEpochsThroughCheckpoints) {
  StaticGraph graph = GraphOf(3, {}, {});
  ASSERT_OK(graph.SetAttribute(kNodes, "x", Int64s({5, 6, 7})));
  ASSERT_OK(graph.SetAttribute(kNodes, "y", Int64s({0, 0, 0})));
  const auto store = Must(Store::InMemory(
      {std::move(graph)},
      {.residents = [](const std::string& name) { return name != "y"; }}));
  const auto rows = [](const Snapshot& snapshot) {
    Ids values(3);
    const uint32_t ids[] = {0, 1, 2};
    snapshot.Gather<uint32_t>(kNodes, 0, ids,
                              std::as_writable_bytes(std::span(values)));
    return values;
  };
  const PinnedSnapshot first = store->Pin();
  const std::span<uint64_t> slots =
      first->ResidentTable({kNodes, 0})->SegmentSlots(0);
  EXPECT_EQ(first->ResidentTable({kNodes, 1}), nullptr);
  for (const int64_t value : {10, 20, 30}) {
    ASSERT_OK(store->Write(
        {{UpdateFeatures{kNodes, Int64s({1}), {"x", Int64s({value})}}}}));
    EXPECT_THAT(
        (Ids{static_cast<int64_t>(slots[1]), static_cast<int64_t>(slots[4])}),
        ElementsAre(5, value));
    ASSERT_OK(store->Checkpoint());
    EXPECT_THAT(ToVector(store->Pin()->base().column(kNodes, 0).As<int64_t>()),
                ElementsAre(5, value, 7));
  }
  EXPECT_THAT(rows(*first), ElementsAre(5, 6, 7));
  EXPECT_THAT(rows(*store->Pin()), ElementsAre(5, 30, 7));
  ASSERT_OK(store->Write({{AddAttribute{kNodes, {"z", DType::kInt8, {}}}}}));
  EXPECT_NE(store->Pin()->ResidentTable({kNodes, 2}), nullptr);
}

}  // namespace
}  // namespace aethergraph
