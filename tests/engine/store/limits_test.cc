// The limits that are too large to reach from outside.

#include <string>

#include "engine/graph/adjacency.h"
#include "engine/memory/memory.h"
#include "engine/store/receipts.h"
#include "engine/store/write_batch.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

TEST(LimitsTest, IdsOfOneWrite) {
  constexpr uint64_t kCount = (uint64_t{1} << 30) + 1;
  const Array ids = {DType::kInt64, {kCount}, Must(Reserve(kCount * 8))};
  EXPECT_THAT(CheckIdArray(ids, 1, "source", Kind::kNode).message(),
              HasSubstr("at most 1073741824 ids"));
}

TEST(LimitsTest, IdsOfALiveEdgeType) {
  Schema schema = GraphOf(2, {}, {}).schema();
  ASSERT_OK(Admit(AddAttribute{kEdges, {"a", DType::kInt8, {}}}, schema));
  schema.edge_types[0].ids.bound = (uint64_t{1} << 36) - 1;
  const Operation insert = InsertEdges{0, Int64s({0}), Int64s({1})};
  EXPECT_OK(Admit(insert, schema));
  EXPECT_THAT(Admit(insert, schema).message(), HasSubstr("68719476736 ids"));
}

TEST(LimitsTest, EdgesOfALiveNode) {
  constexpr uint64_t kOffsets[] = {0, UINT32_MAX};
  const Csr base = {.offsets = Buffer::Borrow<uint64_t>(kOffsets),
                    .neighbors = Must(Reserve(kOffsets[1] * sizeof(NodeId)))};
  Arena arena;
  const BareEntry entry = {0};
  const Handle tree = CTreeWriter<BareEntry>(arena).Insert(kNull, {&entry, 1});
  const std::span<const NodeId> nodes(&entry.neighbor, 1);
  const Adjacency edges(base, {RowMap().With(arena, nodes, &tree)},
                        EntryKind::kBare, &arena);
  Row row;
  LiveRows live;
  EXPECT_THAT(edges.Locate(nodes, &row, live).message(), HasSubstr("2^32"));
}

TEST(LimitsTest, AutomaticKeysPushOutOnlyEachOther) {
  Receipts receipts;
  const std::string first = AutomaticKey();
  receipts.Add("chosen", {1});
  receipts.Add("1700000000000000-1700000060000000", {1});
  receipts.Add(first, {2});
  // The first release's clients left out leading zeros.
  receipts.Add("123456789abcdef-0123456789abcdef", {3});
  for (uint64_t i = 0; i < Receipts::kKept; ++i) {
    receipts.Add(AutomaticKey(), {4 + i});
  }
  const Receipts reopened(receipts.ToStored(UINT64_MAX));
  EXPECT_TRUE(reopened.Find("chosen", 1));
  EXPECT_FALSE(reopened.Find("chosen", 0));
  EXPECT_FALSE(reopened.Find(first, UINT64_MAX));
  EXPECT_EQ(reopened.ToStored(UINT64_MAX).size(), Receipts::kKept + 2);
}

TEST(LimitsTest, TheOldestKeyIsForgotten) {
  Receipts receipts;
  for (uint64_t i = 0; i <= 65536; ++i) receipts.Add(std::to_string(i), {i});
  EXPECT_FALSE(receipts.Find("0", UINT64_MAX));
  EXPECT_EQ(receipts.Find("1", UINT64_MAX).value_or(WriteResult()).epoch, 1);
}

}  // namespace
}  // namespace aethergraph
