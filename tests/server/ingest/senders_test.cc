#include "server/ingest/senders.h"

#include <map>
#include <set>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

using Order = Senders::Order;

// Writes the sequence number to each row, and returns the rows that stand.
Ids Apply(Senders& senders, const DatagramHeader& header, const Ids& ids) {
  std::vector<Operation> operations = {
      UpdateFeatures{kNodes, Int64s(ids), {"x", Int64s(ids)}}};
  auto& update = std::get<UpdateFeatures>(operations.front());
  CHECK_OK(senders.RemoveLateRows(header, update));
  senders.RecordRows(header, operations);
  EXPECT_EQ(BytesOf(update.rows.values.data), BytesOf(update.ids.data));
  return ToVector(update.ids.As<int64_t>());
}

TEST(SendersTest, UnderLossRepeatsAndReorderingTheNewestRowStands) {
  Random random(1);
  Senders senders({});
  std::set<uint64_t> came;
  std::map<int64_t, uint64_t> newest;
  for (uint64_t sent = 0; sent < 3 * Senders::kWindow; senders.Trim()) {
    // Some stretches are in order, and with none missing.
    const bool orderly = sent < 100 || sent / Senders::kWindow == 1;
    std::vector<uint64_t> group;
    for (uint64_t left = random.Below(8); left > 0; --left, ++sent) {
      const uint64_t sequence = orderly ? sent : sent - random.Below(20);
      const Order order = senders.RecordArrival({1, sequence}).order;
      ASSERT_EQ(order == Order::kRepeat, !came.insert(sequence).second);
      if (order != Order::kRepeat) group.push_back(sequence);
    }
    for (const uint64_t sequence : group) {
      const Ids ids = RandomIds(3, 30, random);
      Ids expected;
      for (const int64_t id : ids) {
        newest[id] = std::max(newest[id], sequence);
        if (newest[id] == sequence) expected.push_back(id);
      }
      ASSERT_EQ(Apply(senders, {1, sequence}, ids), expected) << sequence;
    }
  }
}

TEST(SendersTest, TheWindowEnds) {
  Senders senders({});
  EXPECT_EQ(senders.RecordArrival({1, 1}).skipped, 1);
  EXPECT_EQ(senders.RecordArrival({1, Senders::kWindow + 2}).skipped,
            Senders::kWindow);
  EXPECT_EQ(senders.RecordArrival({1, 2}).order, Order::kTooLate);
  EXPECT_EQ(senders.RecordArrival({1, 3}).order, Order::kLate);
  EXPECT_EQ(senders.RecordArrival({1, Senders::kWindow + 1}).order,
            Order::kLate);
  EXPECT_EQ(senders.RecordArrival({1, INT64_MAX}).order, Order::kNewest);
}

TEST(SendersTest, TooManyRowsBehindAGapGiveItUp) {
  Senders senders({});
  senders.RecordArrival({1, 1});
  Apply(senders, {1, 1}, Ids(Senders::kMaxRows + 1, 0));
  senders.Trim();
  EXPECT_EQ(senders.RecordArrival({1, 0}).order, Order::kTooLate);
}

TEST(SendersTest, TheSenderSilentLongestIsForgottenWithItsCursor) {
  Senders senders({{"kafka/t/0", 1}, {"sender/0", 5}, {"sender/1", 5}});
  EXPECT_EQ(senders.RecordArrival({0, 4}).order, Order::kTooLate);
  for (uint64_t id = 2; id <= Senders::kMaxSenders; ++id) {
    senders.RecordArrival({id, 0});
  }
  senders.MarkCursorsStored();
  senders.Trim();
  EXPECT_THAT(senders.CursorMoves(),
              ElementsAre(testing::FieldsAre("sender/1", std::nullopt)));
}

}  // namespace
}  // namespace aethergraph
