#include "engine/features/feature_table.h"

#include <string>
#include <vector>

#include "engine/features/row_checksum.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::string Rows(const FeatureTable& table, const std::vector<uint32_t>& ids,
                 uint64_t epoch) {
  std::string rows(ids.size() * 11, '?');
  table.Gather<uint32_t>(ids, epoch, std::as_writable_bytes(std::span(rows)));
  return rows;
}

class FeatureTableTest : public testing::Test {
 protected:
  void Write(uint64_t id, std::string_view row, uint64_t epoch) {
    ASSERT_OK(table_->Write(id, std::as_bytes(std::span(row)), epoch));
  }

  const std::string base_ = "first row..second row.";
  const std::unique_ptr<FeatureTable> table_ = Must(FeatureTable::Create(
      ArrayOf(DType::kUInt8, std::vector(base_.begin(), base_.end()), {2, 11}),
      11));
};

TEST_F(FeatureTableTest, EachEpochSeesItsOwnRows) {
  const std::string zeros(11, 0);
  EXPECT_EQ(Rows(*table_, {1, 2}, 0), "second row." + zeros);
  Write(1, "overwritten", 3);
  Write(1, "epoch three", 3);
  Write(1, "epoch five.", 5);
  Write(4'000'000, "far away...", 5);
  EXPECT_EQ(Rows(*table_, {0, 1, 4'000'000}, 2), base_ + zeros);
  table_->Reclaim(3);
  EXPECT_EQ(Rows(*table_, {1, 4'000'000}, 4), "epoch three" + zeros);
  const uint64_t before = table_->bytes();
  table_->Reclaim(5);
  EXPECT_LT(table_->bytes(), before);
  EXPECT_EQ(Rows(*table_, {1, 4'000'000}, 5), "epoch five.far away...");
  EXPECT_THAT(table_->Slot(0), IsEmpty());  // Only written rows are held.
  EXPECT_THAT(table_->Slot(2'000'000), IsEmpty());
}

TEST_F(FeatureTableTest, AGatherOfManyBlocksMixesEveryKindOfRow) {
  Write(1, "epoch three", 3);
  const std::string rows = "first row..epoch three" + std::string(11, 0);
  std::vector<uint32_t> ids(50'001);
  std::string expected;
  for (uint32_t i = 0; i < ids.size(); ++i) {
    ids[i] = i * i % 7 % 3;
    expected += rows.substr(size_t{11} * ids[i], 11);
  }
  EXPECT_TRUE(Rows(*table_, ids, 3) == expected);
}

TEST_F(FeatureTableTest, TheTailVouchesForTheRowItsVersionAndItsId) {
  for (const uint64_t id : {0, 1, 2}) {
    Write(id, "epoch seven", 7);
    const std::span<const uint64_t> slot = table_->Slot(id);
    ASSERT_EQ(slot.size(), 4);
    EXPECT_EQ(slot[0], 14);
    EXPECT_EQ(slot[3], RowChecksum(slot[0], id, &slot[1], 2));
    EXPECT_NE(slot[3], RowChecksum(slot[0] + 2, id, &slot[1], 2));
    EXPECT_NE(slot[3], RowChecksum(slot[0], id + 1, &slot[1], 2));
  }
  constexpr uint64_t kWords[] = {1, 2, 1};
  EXPECT_NE(RowChecksum(0, 0, &kWords[0], 2), RowChecksum(0, 0, &kWords[1], 2));
}

TEST(RaggedTableTest, AReplacedRowLastsUntilNoReaderCanSeeIt) {
  const auto bytes = [](std::string_view text) {
    return std::as_bytes(std::span(text));
  };
  const auto table = Must(FeatureTable::Ragged(Must(
      MakeRagged(DType::kText, std::vector<int64_t>{0, 1, 3}, bytes("abc")))));
  const auto rows_at = [&](uint64_t epoch) {
    const std::vector<uint32_t> ids = {0, 1, 4'000'000};
    std::vector<RowSpan> rows(ids.size());
    CHECK_OK(table->Find<uint32_t>(ids, epoch, rows));
    return std::vector{AsText(rows[0]), AsText(rows[1]), AsText(rows[2])};
  };
  const std::string long_row(1 << 20, 'x');
  ASSERT_OK(table->Write(1, bytes("overwritten"), 3));
  ASSERT_OK(table->Write(1, bytes(long_row), 3));
  const std::string_view held = rows_at(3)[1];
  ASSERT_OK(table->Write(1, bytes(""), 5));
  ASSERT_OK(table->Write(4'000'000, bytes("far"), 5));
  EXPECT_THAT(rows_at(2), ElementsAre("a", "bc", ""));
  table->Reclaim(4);
  EXPECT_TRUE(held == long_row && rows_at(4)[1] == long_row);
  EXPECT_GT(table->bytes(), long_row.size());
  table->Reclaim(5);
  EXPECT_LT(table->bytes(), 1000);
  EXPECT_THAT(rows_at(5), ElementsAre("a", "", "far"));
}

}  // namespace
}  // namespace aethergraph
