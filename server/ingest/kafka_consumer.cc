#include "server/ingest/kafka_consumer.h"

#include <syslog.h>

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/os/settings_file.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

constexpr int kTimeoutMilliseconds = 2000;

template <class T>
std::unique_ptr<T, void (*)(T*)> Own(T* pointer, void (*destroy)(T*)) {
  return {pointer, destroy};
}

auto NewList() {
  return Own(rd_kafka_topic_partition_list_new(0),
             rd_kafka_topic_partition_list_destroy);
}

void Log(const rd_kafka_t*, int level, const char*, const char* message) {
  spdlog::log(level <= LOG_WARNING ? spdlog::level::warn : spdlog::level::info,
              "kafka: {}", message);
}

// Skips closing the consumer, which would wait for a group that it never
// joined.
void Destroy(rd_kafka_t* handle) {
  rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

absl::Status KafkaError(rd_kafka_resp_err_t error) {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  return absl::UnavailableError(rd_kafka_err2str(error));
}

}  // namespace

absl::StatusOr<KafkaSettings> KafkaSettings::Parse(std::string_view address) {
  const size_t slash = address.rfind('/');
  const std::string_view topic = address.substr(slash + 1);
  const auto is_legal = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (slash == 0 || slash == std::string_view::npos || topic.empty() ||
      address[slash - 1] == '/' || !std::ranges::all_of(topic, is_legal)) {
    return Invalid(Quote(address),
                   " is not BROKERS/TOPIC, such as kafka:9092/edges");
  }
  return KafkaSettings{
      std::string(topic),
      {
          {"bootstrap.servers", std::string(address.substr(0, slash))},
          {"client.id", "aethergraphd"},
          {"group.id", "aethergraphd"},  // Required, but never joined.
          {"enable.auto.commit", "false"},
          // Messages that the broker no longer has must not pass unnoticed.
          {"auto.offset.reset", "error"},
          // Otherwise bytes damaged on a broker's disk would be applied.
          {"check.crcs", "true"},
          // After a pause for a full queue, the default waits a whole second.
          {"fetch.queue.backoff.ms", "10"},
          // Our OpenSSL would look for authorities under its build prefix.
          {"ssl.ca.location", "probe"},
          {"enable.metrics.push", "false"},
      }};
}

absl::Status KafkaSettings::Set(std::string_view setting) {
  const size_t equals = setting.find('=');
  // The text is not shown, since it may be a password.
  if (equals == std::string_view::npos) return Invalid("expected KEY=VALUE");
  values[std::string(absl::StripAsciiWhitespace(setting.substr(0, equals)))] =
      absl::StripAsciiWhitespace(setting.substr(equals + 1));
  return absl::OkStatus();
}

absl::Status KafkaSettings::Read(const std::filesystem::path& path) {
  return ForEachSetting(path, [&](std::string_view line) { return Set(line); });
}

absl::StatusOr<std::unique_ptr<KafkaConsumer>> KafkaConsumer::Create(
    const KafkaSettings& settings, OffsetStore& offset_store) {
  auto conf = Own(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  rd_kafka_conf_set_log_cb(conf.get(), Log);
  char error[512] = {};
  for (const auto& [key, value] : settings.values) {
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error,
                          sizeof(error)) != RD_KAFKA_CONF_OK) {
      return Invalid(error);
    }
  }
  // librdkafka reports "latest" and "end" by their synonym "largest".
  char reset[16] = {};
  size_t size = sizeof(reset);
  rd_kafka_conf_get(conf.get(), "auto.offset.reset", reset, &size);
  const bool start_at_end = std::string_view(reset) == "largest";
  Handle handle(
      rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), error, sizeof(error)),
      Destroy);
  if (handle == nullptr) return Invalid(error);
  std::ignore = conf.release();  // The handle owns it now.
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_poll_set_consumer(handle.get())));
  return absl::WrapUnique(new KafkaConsumer(std::move(handle), settings.topic,
                                            start_at_end, offset_store));
}

KafkaConsumer::KafkaConsumer(Handle handle, std::string topic,
                             bool start_at_end, OffsetStore& offset_store)
    : handle_(std::move(handle)),
      topic_(std::move(topic)),
      start_at_end_(start_at_end),
      offset_store_(offset_store) {}

// When starting at the end, the end offsets are stored before anything is read.
// Otherwise a restart would skip to the new end, and miss messages.
absl::StatusOr<KafkaConsumer::Offsets> KafkaConsumer::StartingOffsets(
    int32_t partitions) {
  Offsets offsets = offset_store_.StoredOffsets();
  if (!start_at_end_ || !offsets.empty()) return offsets;
  for (int32_t partition = 0; partition < partitions; ++partition) {
    int64_t low = 0;
    AG_RETURN_IF_ERROR(KafkaError(rd_kafka_query_watermark_offsets(
        handle_.get(), topic_.c_str(), partition, &low, &offsets[partition],
        kTimeoutMilliseconds)));
  }
  AG_RETURN_IF_ERROR(offset_store_.StoreOffsets(offsets));
  return offsets;
}

absl::Status KafkaConsumer::AssignNewPartitions() {
  const auto topic =
      Own(rd_kafka_topic_new(handle_.get(), topic_.c_str(), nullptr),
          rd_kafka_topic_destroy);
  if (topic == nullptr) return KafkaError(rd_kafka_last_error());
  const rd_kafka_metadata_t* found = nullptr;
  AG_RETURN_IF_ERROR(KafkaError(rd_kafka_metadata(
      handle_.get(), 0, topic.get(), &found, kTimeoutMilliseconds)));
  const auto metadata = Own(found, rd_kafka_metadata_destroy);
  if (metadata->topic_cnt == 0) {
    return KafkaError(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC);
  }
  AG_RETURN_IF_ERROR(KafkaError(metadata->topics->err));
  const int32_t count = metadata->topics->partition_cnt;
  if (count <= partitions_) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const Offsets offsets, StartingOffsets(count));
  const auto added = NewList();
  for (int32_t partition = partitions_; partition < count; ++partition) {
    rd_kafka_topic_partition_list_add(added.get(), topic_.c_str(), partition)
        ->offset = offsets.contains(partition) ? offsets.at(partition)
                                               : RD_KAFKA_OFFSET_BEGINNING;
  }
  if (const auto error =
          Own(rd_kafka_incremental_assign(handle_.get(), added.get()),
              rd_kafka_error_destroy)) {
    return absl::UnavailableError(rd_kafka_error_string(error.get()));
  }
  partitions_ = count;
  spdlog::info("kafka: reading {} partitions of {}", count, topic_);
  return absl::OkStatus();
}

absl::StatusOr<KafkaConsumer::Record> KafkaConsumer::Poll(
    std::chrono::milliseconds timeout) {
  Record record(
      rd_kafka_consumer_poll(handle_.get(), static_cast<int>(timeout.count())),
      rd_kafka_message_destroy);
  if (record == nullptr || record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return record;
  }
  const std::string problem =
      absl::StrCat("partition ", record->partition, " of ", topic_, ": ",
                   rd_kafka_message_errstr(record.get()));
  switch (record->err) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      return absl::DataLossError(
          problem +
          "; the topic no longer has the next message that this graph needs. "
          "To go on without it, pass --kafka-option "
          "auto.offset.reset=earliest");
    // librdkafka does not tell where such a batch ends, so it cannot be
    // skipped.
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      return absl::DataLossError(
          problem +
          "; to go on without that batch, delete the partition's records up to "
          "its end, and pass --kafka-option auto.offset.reset=earliest");
    case RD_KAFKA_RESP_ERR__FATAL:
      return absl::DataLossError(problem);
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      break;
    default:
      spdlog::warn("kafka: {}", problem);
  }
  record.reset();
  return record;
}

KafkaConsumer::Offsets KafkaConsumer::Positions() const {
  const auto list = NewList();
  rd_kafka_topic_partition_list_add_range(list.get(), topic_.c_str(), 0,
                                          partitions_ - 1);
  rd_kafka_position(handle_.get(), list.get());
  Offsets positions;
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    if (entry.offset >= 0) positions[entry.partition] = entry.offset;
  }
  return positions;
}

int64_t KafkaConsumer::Lag() const {
  Offsets next = Positions();
  next.merge(offset_store_.StoredOffsets());
  int64_t lag = 0;
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    int64_t low = 0;  // Each watermark is negative until it is known.
    int64_t high = 0;
    rd_kafka_get_watermark_offsets(handle_.get(), topic_.c_str(), partition,
                                   &low, &high);
    lag += std::max<int64_t>(0, high - std::max(low, next[partition]));
  }
  return lag;
}

}  // namespace aethergraph
