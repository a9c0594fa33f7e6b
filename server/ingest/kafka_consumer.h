// Reads a Kafka topic through librdkafka, from offsets that the caller stores.
// A consumer reads every partition and joins no consumer group, so each daemon
// gets all the messages.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "librdkafka/rdkafka.h"

namespace aethergraph {

// The topic to read, and librdkafka's configuration.
struct KafkaSettings {
  // Returns the default settings for an address of the form BROKERS/TOPIC.
  static absl::StatusOr<KafkaSettings> Parse(std::string_view address);

  // Applies one KEY=VALUE, where KEY is one of librdkafka's properties.
  absl::Status Set(std::string_view setting);

  // Applies each line of a file as Set does.
  absl::Status Read(const std::filesystem::path& path);

  std::string topic;
  std::map<std::string, std::string> values;
};

// One thread may call AssignNewPartitions while another calls Poll. Any thread
// may call the const functions.
class KafkaConsumer {
 public:
  // For each partition, the offset of the next message to read.
  using Offsets = std::map<int32_t, int64_t>;

  // The durable home of the offsets. An implementation must be thread-safe.
  class OffsetStore {
   public:
    virtual ~OffsetStore() = default;
    virtual Offsets StoredOffsets() const = 0;
    virtual absl::Status StoreOffsets(const Offsets& offsets) = 0;
  };
  using Record =
      std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)>;

  // Connects in the background, and keeps retrying. `offset_store` must outlive
  // the consumer.
  static absl::StatusOr<std::unique_ptr<KafkaConsumer>> Create(
      const KafkaSettings& settings, OffsetStore& offset_store);

  // Asks the brokers for the topic's partitions, and starts to read any new
  // ones.
  absl::Status AssignNewPartitions();

  // Returns the next message, or null if none came in time. A temporary problem
  // is only logged; an error means that reading cannot go on.
  absl::StatusOr<Record> Poll(std::chrono::milliseconds timeout);

  // Returns the offsets after the messages that have been polled, and after any
  // transaction markers that follow those.
  Offsets Positions() const;

  // Returns how many messages have not been polled yet, going by the brokers'
  // last reports.
  int64_t Lag() const;

 private:
  using Handle = std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)>;

  KafkaConsumer(Handle handle, std::string topic, bool start_at_end,
                OffsetStore& offset_store);

  absl::StatusOr<Offsets> StartingOffsets(int32_t partitions);

  const Handle handle_;
  const std::string topic_;
  const bool start_at_end_;
  OffsetStore& offset_store_;
  std::atomic<int32_t> partitions_ = 0;  // How many are being read.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_
