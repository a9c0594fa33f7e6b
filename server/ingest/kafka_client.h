// librdkafka's settings, and owners for its objects.

#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_CLIENT_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_CLIENT_H_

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

// An offset for each of some partitions.
using KafkaOffsets = std::map<int32_t, int64_t>;

// What `auto.offset.reset` says. librdkafka never acts on it, because it would
// apply messages twice or pass over them; see kafka_resume.h.
enum class KafkaReset : uint8_t { kError, kEarliest, kLatest };

// The topic to read, and librdkafka's configuration.
struct KafkaSettings {
  using Values = std::map<std::string, std::string>;

  // Returns the default settings for an address of the form BROKERS/TOPIC.
  static absl::StatusOr<KafkaSettings> Parse(std::string_view address);

  // Applies one KEY=VALUE, where KEY is one of librdkafka's properties.
  absl::Status Set(std::string_view setting);

  // Applies each line of a file as Set does.
  absl::Status Read(const std::filesystem::path& path);

  absl::StatusOr<KafkaReset> Reset() const;

  std::string topic;
  Values values;
};

template <class T>
using KafkaOwner = std::unique_ptr<T, void (*)(T*)>;

template <class T>
KafkaOwner<T> Own(T* pointer, void (*destroy)(T*)) {
  return {pointer, destroy};
}

// Makes a client, which connects in the background and keeps retrying. The
// `fixed` values override the others.
absl::StatusOr<KafkaOwner<rd_kafka_t>> NewKafkaClient(
    const KafkaSettings::Values& values, const KafkaSettings::Values& fixed);

KafkaOwner<rd_kafka_topic_partition_list_t> NewPartitionList(
    const std::string& topic, const KafkaOffsets& offsets);

// Any error becomes UNAVAILABLE, which means that it may pass.
absl::Status KafkaError(rd_kafka_resp_err_t error);
absl::Status KafkaError(const rd_kafka_error_t* error);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_CLIENT_H_
