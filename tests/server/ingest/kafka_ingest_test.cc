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
