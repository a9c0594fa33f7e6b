#include "server/ingest/kafka_consumer.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "spdlog/spdlog.h"

namespace aethergraph {

absl::StatusOr<std::unique_ptr<KafkaConsumer>> KafkaConsumer::Create(
    const KafkaSettings& settings, const KafkaOffsets& first) {
  KafkaSettings::Values values = settings.values;
  // librdkafka requires a group, though this consumer never joins it.
  std::string& group = values["group.id"];
  if (group.empty()) group = "aethergraphd";
  AG_ASSIGN_OR_RETURN(
      KafkaOwner<rd_kafka_t> client,
      NewKafkaClient(values, {{"auto.offset.reset", "error"},
                              {"enable.auto.commit", "false"},
                              {"enable.auto.offset.store", "false"},
                              {"enable.partition.eof", "true"}}));
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_poll_set_consumer(client.get())));
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_assign(
      client.get(), NewPartitionList(settings.topic, first).get())));
  return absl::WrapUnique(new KafkaConsumer(std::move(client), settings.topic));
}

KafkaConsumer::KafkaConsumer(KafkaOwner<rd_kafka_t> client, std::string topic)
    : client_(std::move(client)),
      queue_(rd_kafka_queue_get_consumer(client_.get()),
             rd_kafka_queue_destroy),
      topic_(std::move(topic)) {}

KafkaConsumer::~KafkaConsumer() {
  std::ranges::for_each(waiting_, rd_kafka_message_destroy);
}

absl::StatusOr<KafkaRecord> KafkaConsumer::Poll(
    std::chrono::milliseconds timeout) {
  while (true) {
    if (waiting_.empty()) {
      // librdkafka waits until it has as many messages as it is asked for.
      const ssize_t count = rd_kafka_consume_batch_queue(
          queue_.get(), static_cast<int>(timeout.count()), taken_.data(),
          timeout.count() > 0 ? 1 : taken_.size());
      if (count <= 0) return KafkaRecord();
      waiting_ = std::span(taken_).first(count);
    }
    rd_kafka_message_t* const message = waiting_.front();
    waiting_ = waiting_.subspan(1);
    KafkaRecord record(message);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return record;
    AG_RETURN_IF_ERROR(Handle(*message));
    timeout = {};
  }
}

absl::Status KafkaConsumer::Handle(const rd_kafka_message_t& event) {
  if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    ends_reached_[event.partition] = event.offset;
    return absl::OkStatus();
  }
  const std::string problem =
      absl::StrCat("partition ", event.partition, " of ", topic_, ": ",
                   rd_kafka_message_errstr(&event));
  switch (event.err) {
    // librdkafka does not tell where such a batch ends, so it cannot be
    // skipped.
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      return absl::DataLossError(
          problem +
          "; to go on without that batch, delete the partition's records up to "
          "its end, and pass --kafka-option auto.offset.reset=earliest");
    // After these, librdkafka no longer fetches the partition. Whether any
    // message is lost is found out when the next consumer starts.
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR__FATAL:
      return absl::UnavailableError(problem);
    default:
      spdlog::warn("kafka: {}", problem);
      return absl::OkStatus();
  }
}

}  // namespace aethergraph
