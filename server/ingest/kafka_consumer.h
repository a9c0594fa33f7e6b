// A topic, read through librdkafka from offsets that the caller keeps. It takes
// every partition and joins no group, so consumers do not share a topic out.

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

struct KafkaSettings {
  // From BROKERS/TOPIC.
  static absl::StatusOr<KafkaSettings> Parse(std::string_view address);

  // KEY=VALUE, as librdkafka names them; or a file of such lines.
  absl::Status Set(std::string_view setting);
  absl::Status Read(const std::filesystem::path& path);

  std::string topic;
  std::map<std::string, std::string> values;
};

class KafkaConsumer {
 public:
  // By partition, the offset of the next message to read.
  using Offsets = std::map<int32_t, int64_t>;

  // Where the caller keeps them. Thread-safe.
  class Keeper {
   public:
    virtual ~Keeper() = default;
    virtual Offsets Kept() const = 0;
    virtual absl::Status Keep(const Offsets& offsets) = 0;
  };
  using Record =
      std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)>;

  // Connects in the background, and goes on trying.
  static absl::StatusOr<std::unique_ptr<KafkaConsumer>> Create(
      const KafkaSettings& settings, Keeper& keeper);

  // Starts to read each partition that is new. For one thread, which may be
  // another than that which polls.
  absl::Status Discover();

  // Null if nothing came. Trouble that passes is logged, and is no error.
  absl::StatusOr<Record> Poll(std::chrono::milliseconds timeout);

  // Past all that has been polled, and the markers of transactions after it.
  Offsets Positions() const;

  // Messages on the brokers that have not been polled, as far as is known.
  int64_t Lag() const;

 private:
  using Handle = std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)>;

  KafkaConsumer(Handle handle, std::string topic, bool from_the_end,
                Keeper& keeper);

  absl::StatusOr<Offsets> StartingOffsets(int32_t partitions);

  const Handle handle_;
  const std::string topic_;
  const bool from_the_end_;
  Keeper& keeper_;
  std::atomic<int32_t> partitions_ = 0;  // They are numbered from 0.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_CONSUMER_H_
