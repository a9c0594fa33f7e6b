// Reads a Kafka topic through librdkafka, from offsets that the caller gives. A
// consumer joins no consumer group, so each daemon gets all the messages.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/ingest/kafka_client.h"

namespace aethergraph {

// A message as it was fetched. It must not outlive its consumer.
class KafkaRecord {
 public:
  explicit KafkaRecord(rd_kafka_message_t* message = nullptr)
      : message_(message, rd_kafka_message_destroy) {}

  explicit operator bool() const { return message_ != nullptr; }

  int32_t partition() const { return message_->partition; }
  int64_t offset() const { return message_->offset; }
  // Milliseconds since 1970, or -1 if the message has no time.
  int64_t timestamp() const {
    return rd_kafka_message_timestamp(message_.get(), nullptr);
  }
  std::string_view value() const {
    return {static_cast<const char*>(message_->payload), message_->len};
  }
  // A tombstone has no value. It tells Kafka to forget the message's key.
  bool is_tombstone() const { return message_->payload == nullptr; }

 private:
  KafkaOwner<rd_kafka_message_t> message_;
};

// For one thread at a time.
class KafkaConsumer {
 public:
  // Starts to fetch each of the given partitions, from its offset.
  static absl::StatusOr<std::unique_ptr<KafkaConsumer>> Create(
      const KafkaSettings& settings, const KafkaOffsets& first);
  ~KafkaConsumer();

  // Returns the next message, or none if none came in time. A problem that
  // librdkafka overcomes by itself is only logged. After an error this consumer
  // cannot go on, and after DATA_LOSS no other can either.
  absl::StatusOr<KafkaRecord> Poll(std::chrono::milliseconds timeout);

  // Returns where Poll last found each partition to end. That may be beyond its
  // last message, since transactions and compaction leave offsets unused.
  const KafkaOffsets& ends_reached() const { return ends_reached_; }

 private:
  KafkaConsumer(KafkaOwner<rd_kafka_t> client, std::string topic);

  absl::Status Handle(const rd_kafka_message_t& event);

  const KafkaOwner<rd_kafka_t> client_;
  const KafkaOwner<rd_kafka_queue_t> queue_;
  const std::string topic_;
  // Messages are taken from the queue many at once, which saves its locks.
  std::array<rd_kafka_message_t*, 256> taken_ = {};
  std::span<rd_kafka_message_t*> waiting_;  // Those not yet returned.
  KafkaOffsets ends_reached_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_
