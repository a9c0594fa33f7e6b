#include "server/ingest/kafka_message.h"

#include "engine/base/status.h"
#include "proto/wire_writes.h"
#include "server/ingest/json_events.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

absl::StatusOr<Message> DecodeOne(std::string_view bytes) {
  return DecodeKafkaMessages({&bytes, 1}, EventIds::kOwn, false)
      .front()
      .message;
}

TEST(KafkaMessageTest, ABatchIsNeverTakenForJson) {
  int like_json = 0;
  for (size_t length = 1; length < 200; ++length) {
    const std::string bytes =
        wire::Encode(WriteBatch{{AddNodeType{std::string(length, ' ')}}})
            .SerializeAsString();
    like_json += LooksLikeJson(bytes) ? 1 : 0;
    EXPECT_EQ(std::get<std::vector<Operation>>(Must(DecodeOne(bytes))).size(),
              1);
  }
  EXPECT_GE(like_json, 2);
}

TEST(KafkaMessageTest, ALargeBatchIsParsedWhole) {
  Random random(1);
  const Ids ids = RandomIds(500'000, 1'000'000, random);
  const Message message = Must(DecodeOne(
      wire::Encode(WriteBatch{{InsertEdges{0, Int64s(ids), Int64s(ids)}}})
          .SerializeAsString()));
  const auto& insert =
      std::get<InsertEdges>(std::get<std::vector<Operation>>(message).at(0));
  EXPECT_TRUE(std::ranges::equal(insert.dst.As<int64_t>(), ids));
}

TEST(KafkaMessageTest, RefusesWhatIsNeitherOrTooLarge) {
  for (const char* text : {"1,2,5", "1 2", "hi", "\"text\"", "42"}) {
    EXPECT_THAT(DecodeOne(text), Fails(StatusCode::kDataLoss, "neither"));
  }
  EXPECT_THAT(DecodeOne(std::string(17 << 20, '[')),
              Fails(StatusCode::kResourceExhausted, "the limit is"));
  EXPECT_OK(DecodeOne("\r"));
}

TEST(KafkaMessageTest, ALackOfMemoryIsNotTheMessagesFault) {
  EXPECT_THROW(ThrowIfOutOfMemory(At("part 2", OutOfMemory())), std::bad_alloc);
  errno = ENOMEM;
  EXPECT_THROW(ThrowIfOutOfMemory(SystemError("cannot map")), std::bad_alloc);
  EXPECT_NO_THROW(ThrowIfOutOfMemory(OverLimit("too many operations")));
}

std::vector<size_t> RunLengths(const std::vector<std::string_view>& values) {
  std::vector<size_t> lengths;
  for (const auto& decoded : DecodeKafkaMessages(values, EventIds::kOwn)) {
    lengths.push_back(decoded.count);
  }
  return lengths;
}

TEST(KafkaMessageTest, JoinsInsertsThatDifferOnlyInTheirValues) {
  EXPECT_THAT(RunLengths({R"({"type": ["a", "b"], "src": 1, "dst": 2, "w": 4})",
                          R"({"type":["a","b"],"src":3,"dst":4,"w":3.5})",
                          R"({"type": ["a", "c"], "src": 1, "dst": 2, "w": 4})",
                          R"({"ids": "external", "src": "ann", "dst": 2})",
                          R"({"ids": "external", "src": "bob", "dst": 7})",
                          R"({"op": "delete", "src": 1, "dst": 2})",
                          R"({"op": "delete", "src": 1, "dst": 2})"}),
              ElementsAre(2, 1, 2, 1, 1));
}

TEST(KafkaMessageTest, JoinsNothingThatWouldChangeAValue) {
  constexpr std::string_view kFloat = R"({"src": 1, "dst": 2, "w": 0.5})";
  for (const std::string_view other : {
           R"({"src": 1, "dst": 2, "w": 9007199254740993})",
           R"({"src": 1, "dst": 2, "w": "0.5"})",
           R"({"src": 1, "dst": 2, "w": null})",
           R"({"src": 1.5, "dst": 2, "w": 0.5})",
           R"({"dst": 1, "src": 2, "w": 0.5})",
           R"({"src": 1, "dst": 2, "w": 0.5, "w": 1})",
           R"({"src": 1, "dst": 2, "w": 0.5)",
       }) {
    EXPECT_THAT(RunLengths({kFloat, other, kFloat}), ElementsAre(1, 1, 1))
        << other;
  }
}

}  // namespace
}  // namespace aethergraph
