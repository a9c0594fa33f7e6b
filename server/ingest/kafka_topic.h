#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_TOPIC_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_TOPIC_H_

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/ingest/kafka_client.h"

namespace aethergraph {

struct TopicState {
  // A digest of the id that Kafka gives each topic when it is created, or 0 if
  // the brokers give none.
  uint64_t id = 0;
  size_t partitions = 0;
  // The offset after the last message, for each partition that has a leader.
  KafkaOffsets ends;
};

// Asks the brokers about a topic. It has connections of its own, because on a
// consumer's a question waits until any pending fetch returns. Each call gives
// up within seconds, and its errors are UNAVAILABLE. Thread-safe.
class KafkaTopic {
 public:
  static absl::StatusOr<std::unique_ptr<KafkaTopic>> Open(
      const KafkaSettings& settings);

  const std::string& name() const { return name_; }

  absl::StatusOr<TopicState> Describe(const std::stop_token& stop) const;

  // Returns the oldest offset that is kept of each partition in `state.ends`.
  absl::StatusOr<KafkaOffsets> Starts(const TopicState& state) const;

  // Returns the offset of the first message whose timestamp is later than
  // `milliseconds`, or a negative number if there is none.
  absl::StatusOr<int64_t> FirstAfter(int32_t partition,
                                     int64_t milliseconds) const;

  // Sets the offsets of a consumer group, without joining it.
  absl::Status Commit(const std::string& group, const KafkaOffsets& offsets,
                      const std::stop_token& stop) const;

 private:
  KafkaTopic(std::string name, KafkaOwner<rd_kafka_t> client);

  // Brings librdkafka's knowledge of partitions and leaders up to date, and
  // returns the id of a broker that is running.
  absl::StatusOr<int32_t> Refresh() const;
  // Turns timestamps, or the codes for a partition's ends, into offsets.
  absl::StatusOr<KafkaOffsets> LookUp(KafkaOffsets times) const;

  const std::string name_;
  const KafkaOwner<rd_kafka_t> client_;
  // While this exists, librdkafka keeps track of the topic's leaders.
  const KafkaOwner<rd_kafka_topic_t> topic_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_TOPIC_H_
