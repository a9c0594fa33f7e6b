#include "xdp/datagram.h"

#include <string>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::string Encode(const std::vector<Events>& runs, const DatagramKey& key) {
  DatagramWriter writer(key, 1472);
  for (const Events& run : runs) {
    CHECK_OK(writer.Check(run));
    CHECK_EQ(writer.Add(run, 0), run.size());
  }
  return std::string(
      AsText(writer.Finish({7, 9, absl::FromUnixNanos(11)}).bytes()));
}

auto Decode(const std::string& bytes, const DatagramKey& key = {}) {
  // On the heap and of just this size, so that ASan sees a read past its end.
  const std::vector<char> copy(bytes.begin(), bytes.end());
  return DecodeDatagram(std::as_bytes(std::span(copy)), key);
}

std::vector<Events> OneOfEach() {
  return {{Action::kInsertEdges,
           "to",
           Int64s({1}),
           Int64s({2}),
           {{"time", Int64s({3})}}},
          {Action::kDeleteEdges, "", Int64s({4}), Int64s({5})},
          {Action::kUpdateFeatures,
           "",
           Int64s({6}),
           {},
           {{"x", ArrayOf<uint8_t>(DType::kUInt8, {7})}}},
          {.action = Action::kAddNodes, .count = 8},
          {.action = Action::kEnsureNodes, .count = 9}};
}

TEST(DatagramTest, Version1StaysAsItIs) {
  const std::string golden = FromHex(R"(
      41474556 01 00 7b00 0700000000000000 0900000000000000 0b00000000000000
      00 02746f 01000000 01000000 02000000 01 0474696d65 07 01000000 0300000000000000
      01 00 01000000 04000000 05000000 00
      02 00 01000000 0600000000000000 01 0178 08 01000000 07
      03 00 08000000 00
      04 00 09000000 00
      4cade140)");
  EXPECT_EQ(absl::BytesToHexString(Encode(OneOfEach(), {})),
            absl::BytesToHexString(golden));
  const auto decoded = Decode(golden);
  ASSERT_TRUE(decoded.has_value());
  EXPECT_EQ(Encode(decoded->runs, {}), golden);
}

std::vector<Events> OneOfEachOfVersion2() {
  return {
      {.action = Action::kInsertEdges,
       .external_ids = External::Texts({"ann"}),
       .external_dst = External::Numbers({-2}, /*create=*/false)},
      {.action = Action::kDeleteEdges,
       .ids = Int64s({4}),
       .external_dst = External::Texts({"b"})},
      {.action = Action::kAddToFeatures,
       .ids = Int64s({6}),
       .attributes = {{"x", ArrayOf<uint8_t>(DType::kUInt8, {7})}}},
      {.action = Action::kDeleteNodes, .ids = Int64s({8})},
      {.action = Action::kDeleteEdgesById, .ids = Int64s({9})},
      {.action = Action::kDeleteEdgesBefore, .time = 10},
      {.action = Action::kEnsureIds, .external_ids = External::Texts({"c"})}};
}

TEST(DatagramTest, Version2StaysAsItIs) {
  const std::string golden = FromHex(R"(
      41474556 02 00 9900 0700000000000000 0900000000000000 0b00000000000000
      80 00 01000000 02 0300616e6e 05 feffffffffffffff 00
      81 00 01000000 00 04000000 02 010062 00
      05 00 01000000 0600000000000000 01 0178 08 01000000 07
      06 00 01000000 0800000000000000 00
      07 00 01000000 0900000000000000 00
      08 00 00000000 0a00000000000000 00
      89 00 01000000 02 010063 00
      70343551)");
  EXPECT_EQ(absl::BytesToHexString(Encode(OneOfEachOfVersion2(), {})),
            absl::BytesToHexString(golden));
  const auto decoded = Decode(golden);
  ASSERT_TRUE(decoded.has_value());
  EXPECT_EQ(Encode(decoded->runs, {}), golden);
}

TEST(DatagramTest, TextIdsOfAnyLengthFillDatagramsWithoutOverflowing) {
  std::vector<std::string> ids(300);
  for (size_t i = 0; i < ids.size(); ++i) ids[i].assign(1 + i * 7 % 400, 'a');
  const Events run = {
      .action = Action::kDeleteNodes,
      .external_ids = External::Texts(
          std::vector<std::string_view>(ids.begin(), ids.end()))};
  DatagramWriter writer({}, 1472);
  for (uint64_t done = 0; done < ids.size();) {
    const uint64_t count = writer.Add(run, done);
    const std::string bytes(AsText(writer.Finish({}).bytes()));
    EXPECT_LE(bytes.size(), 1472);
    const auto decoded = Decode(bytes);
    ASSERT_TRUE(decoded.has_value());
    EXPECT_EQ(decoded->runs.at(0).external_ids[count - 1],
              ids[done + count - 1]);
    done += count;
    if (done < ids.size()) EXPECT_GT(bytes.size() + 2 + ids[done].size(), 1472);
  }
}

TEST(DatagramTest, NoticesEveryChangedOrMissingByte) {
  for (const DatagramKey& key :
       {DatagramKey(), Must(DatagramKey::Create("sixteen bytes ok"))}) {
    const std::string good = Encode(OneOfEach(), key);
    ASSERT_TRUE(Decode(good, key).has_value());
    for (size_t i = 0; i < good.size(); ++i) {
      EXPECT_EQ(Decode(good.substr(0, i), key).error().defect,
                Defect::kTruncated);
      std::string changed = good;
      changed[i] ^= 0x10;
      EXPECT_FALSE(Decode(changed, key).has_value()) << i;
    }
  }
}

TEST(DatagramTest, AWellSealedLieIsReadWithinItsBytes) {
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes =
        Encode(round % 2 == 0 ? OneOfEach() : OneOfEachOfVersion2(), {});
    bytes.resize(bytes.size() - 4);
    bytes[32 + random.Below(bytes.size() - 32)] =
        static_cast<char>(random.Next());
    bytes += DatagramKey().Trailer(std::as_bytes(std::span(bytes)));
    const auto decoded = Decode(bytes);
    refused += decoded ? 0 : 1;
    if (!decoded) EXPECT_EQ(decoded.error().defect, Defect::kMalformed);
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace aethergraph
