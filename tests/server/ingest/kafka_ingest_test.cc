#include "server/ingest/kafka_ingest.h"

#include "proto/wire_writes.h"
#include "server/ingest/json_events.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

TEST(KafkaMessageTest, ABatchIsNeverTakenForJson) {
  int like_json = 0;
  for (size_t length = 1; length < 200; ++length) {
    const std::string bytes =
        wire::Encode(WriteBatch{{AddNodeType{std::string(length, ' ')}}})
            .SerializeAsString();
    like_json += LooksLikeJson(bytes) ? 1 : 0;
    EXPECT_EQ(std::get<std::vector<Operation>>(Must(DecodeKafkaMessage(bytes)))
                  .size(),
              1);
  }
  EXPECT_GE(like_json, 2);
}

TEST(KafkaMessageTest, ALargeBatchIsParsedWhole) {
  Random random(1);
  const Ids ids = RandomIds(500'000, 1'000'000, random);
  const Message message = Must(DecodeKafkaMessage(
      wire::Encode(WriteBatch{{InsertEdges{0, Int64s(ids), Int64s(ids)}}})
          .SerializeAsString()));
  const auto& insert =
      std::get<InsertEdges>(std::get<std::vector<Operation>>(message).at(0));
  EXPECT_TRUE(std::ranges::equal(insert.dst.As<int64_t>(), ids));
}

TEST(KafkaMessageTest, RefusesWhatIsNeitherOrTooLarge) {
  for (const char* text : {"1,2,5", "1 2", "hi", "\"text\"", "42"}) {
    EXPECT_THAT(DecodeKafkaMessage(text),
                Fails(StatusCode::kDataLoss, "neither"));
  }
  EXPECT_THAT(DecodeKafkaMessage(std::string(17 << 20, '[')),
              Fails(StatusCode::kResourceExhausted, "the limit is"));
  EXPECT_OK(DecodeKafkaMessage("\r"));
}

}  // namespace
}  // namespace aethergraph
