#include <chrono>
#include <future>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/ingest/kafka_ingest.h"
#include "tests/support/graphs.h"

// This needs rdkafka.h to come first.
#include "librdkafka/rdkafka_mock.h"

// ThreadSanitizer cannot see the atomics inside the prebuilt librdkafka, so it
// is told to ignore the calls that the library itself makes.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:librdkafka.so\n";
}

namespace aethergraph {
namespace {

constexpr char kTopic[] = "edges";
constexpr int kPartitions = 3;

// Runs a mock broker in this process, on loopback.
class KafkaThreadsTest : public testing::Test {
 protected:
  KafkaThreadsTest() {
    rd_kafka_conf_t* const conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", nullptr, 0);
    producer_ = rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0);
    cluster_ = rd_kafka_handle_mock_cluster(producer_);
    CHECK_EQ(rd_kafka_mock_topic_create(cluster_, kTopic, kPartitions, 1), 0);
    topic_ = rd_kafka_topic_new(producer_, kTopic, nullptr);
    CHECK_OK(store_->Write({{AddNodes{0, 10}}}));
  }

  ~KafkaThreadsTest() override {
    rd_kafka_topic_destroy(topic_);
    rd_kafka_destroy(producer_);
  }

  void Produce(int partition, std::string text) {
    CHECK_EQ(rd_kafka_produce(topic_, partition, RD_KAFKA_MSG_F_COPY,
                              text.data(), text.size(), nullptr, 0, nullptr),
             0);
    CHECK_EQ(rd_kafka_flush(producer_, 60'000), 0);
  }

  // With a time, a repeated edge is a parallel one, so a replay would show.
  void ProduceEdge(int partition) {
    Produce(partition, R"({"src": 1, "dst": 2, "time": 3})");
  }

  std::unique_ptr<KafkaIngest> Start(
      bool stop_at_bad_message, const std::string& setting = "client.id=test") {
    KafkaSettings settings = Must(KafkaSettings::Parse(
        absl::StrCat(rd_kafka_mock_cluster_bootstraps(cluster_), "/", kTopic)));
    CHECK_OK(settings.Set("fetch.wait.max.ms=10"));
    CHECK_OK(settings.Set(setting));
    return Must(KafkaIngest::Start(
        *store_, metrics_,
        {settings, stop_at_bad_message,
         [this](const absl::Status& status) { fatal_.set_value(status); }}));
  }

  uint64_t edges() const { return store_->Pin()->schema().edge_types[0].count; }

  KafkaOffsets offsets() const {
    return TopicProgress::Load(store_->Pin()->cursors(), kTopic).NextOffsets();
  }

  static void WaitUntil(const auto& condition) {
    while (!condition()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  const TempDir temp_;
  const std::shared_ptr<Store> store_ = Must(Store::Open(temp_ / "graph"));
  prometheus::Registry registry_;
  IngestMetrics metrics_{registry_, "kafka"};
  std::promise<absl::Status> fatal_;
  rd_kafka_t* producer_;
  rd_kafka_mock_cluster_t* cluster_;
  rd_kafka_topic_t* topic_;
};

TEST_F(KafkaThreadsTest, EachMessageAppliesOnceAmidRestartsWritesAndScrapes) {
  constexpr uint64_t kMessages = 150;
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_OK(store_->Write({{AddNodes{0, 1}}}));
      EXPECT_FALSE(registry_.Collect().empty());
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  });
  const std::jthread producer([&] {
    for (uint64_t i = 0; i < kMessages; ++i) {
      ProduceEdge(static_cast<int>(i % kPartitions));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  for (uint64_t goal = 30; goal <= kMessages; goal += 30) {
    const auto ingest = Start(/*stop_at_bad_message=*/false);
    WaitUntil([&] { return edges() >= goal; });
  }
  EXPECT_EQ(edges(), kMessages);
  EXPECT_EQ(offsets(), (KafkaOffsets{{0, 50}, {1, 50}, {2, 50}}));
}

TEST_F(KafkaThreadsTest, StartingAtTheEndStoresTheOffsetsFirst) {
  ProduceEdge(0);
  auto ingest =
      Start(/*stop_at_bad_message=*/false, "auto.offset.reset=latest");
  WaitUntil([&] { return offsets().size() == kPartitions; });
  ProduceEdge(0);
  WaitUntil([&] { return store_->Pin()->cursors().at("kafka/edges/0") == 2; });
  ingest.reset();
  EXPECT_EQ(edges(), 1);
}

TEST_F(KafkaThreadsTest, GoesOnFromOffsetsThatAnEarlierReleaseStored) {
  for (int i = 0; i < 3; ++i) ProduceEdge(1);
  ASSERT_OK(store_->Write({.cursors = {{"kafka/edges/1", 2}}}));
  const auto ingest = Start(/*stop_at_bad_message=*/false);
  WaitUntil([&] { return offsets()[1] == 3; });
  EXPECT_EQ(edges(), 1);
}

// In a cluster, a commit that failed may be applied later, and move the
// offsets.
TEST_F(KafkaThreadsTest, GoesByTheStoredOffsetsIfTheyMoveUnderIt) {
  const auto ingest = Start(/*stop_at_bad_message=*/false);
  ProduceEdge(0);
  WaitUntil([&] { return edges() == 1; });
  ASSERT_OK(store_->Write({.cursors = {{"kafka/edges/0", 2}}}));
  for (int i = 0; i < 2; ++i) ProduceEdge(0);
  WaitUntil([&] { return offsets()[0] == 3; });
  EXPECT_EQ(edges(), 2);
}

TEST_F(KafkaThreadsTest, ABadMessageIsReportedFromTheCommitter) {
  const auto ingest = Start(/*stop_at_bad_message=*/true);
  ProduceEdge(1);
  Produce(1, "nonsense");
  ProduceEdge(1);
  EXPECT_THAT(fatal_.get_future().get(),
              Fails(StatusCode::kDataLoss, "offset 1 of partition 1"));
  EXPECT_EQ(edges(), 1);
}

}  // namespace
}  // namespace aethergraph
