#include "server/ingest/kafka_client.h"

#include <syslog.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/os/settings_file.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

void Log(const rd_kafka_t*, int level, const char*, const char* message) {
  spdlog::log(level <= LOG_WARNING ? spdlog::level::warn : spdlog::level::info,
              "kafka: {}", message);
}

// Skips closing the consumer, which would wait for a group that it never
// joined.
void Destroy(rd_kafka_t* handle) {
  rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

absl::Status Configure(rd_kafka_conf_t* conf,
                       const KafkaSettings::Values& values) {
  char error[512] = {};
  for (const auto& [key, value] : values) {
    if (rd_kafka_conf_set(conf, key.c_str(), value.c_str(), error,
                          sizeof(error)) != RD_KAFKA_CONF_OK) {
      return Invalid(error);
    }
  }
  return absl::OkStatus();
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
          // Messages that the broker no longer has must not pass unnoticed.
          {"auto.offset.reset", "error"},
          // Otherwise bytes damaged on a broker's disk would be applied.
          {"check.crcs", "true"},
          // After a pause for a full queue, the default waits a whole second.
          {"fetch.queue.backoff.ms", "10"},
          // A fetch fails while a topic is recreated. This gives the watcher
          // time to notice, before the new topic is read at the old offsets.
          {"fetch.error.backoff.ms", "1000"},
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

absl::StatusOr<KafkaReset> KafkaSettings::Reset() const {
  const auto conf = Own(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  AG_RETURN_IF_ERROR(Configure(conf.get(), values));
  // librdkafka reports each choice by the first of its synonyms.
  char choice[16] = {};
  size_t size = sizeof(choice);
  rd_kafka_conf_get(conf.get(), "auto.offset.reset", choice, &size);
  if (std::string_view(choice) == "smallest") return KafkaReset::kEarliest;
  if (std::string_view(choice) == "largest") return KafkaReset::kLatest;
  return KafkaReset::kError;
}

absl::StatusOr<KafkaOwner<rd_kafka_t>> NewKafkaClient(
    const KafkaSettings::Values& values, const KafkaSettings::Values& fixed) {
  auto conf = Own(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  rd_kafka_conf_set_log_cb(conf.get(), Log);
  AG_RETURN_IF_ERROR(Configure(conf.get(), values));
  AG_RETURN_IF_ERROR(Configure(conf.get(), fixed));
  char error[512] = {};
  auto client =
      Own(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), error, sizeof(error)),
          Destroy);
  if (client == nullptr) return Invalid(error);
  std::ignore = conf.release();  // The client owns it now.
  return client;
}

KafkaOwner<rd_kafka_topic_partition_list_t> NewPartitionList(
    const std::string& topic, const KafkaOffsets& offsets) {
  auto list = Own(rd_kafka_topic_partition_list_new(0),
                  rd_kafka_topic_partition_list_destroy);
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)
        ->offset = offset;
  }
  return list;
}

absl::Status KafkaError(rd_kafka_resp_err_t error) {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  return absl::UnavailableError(rd_kafka_err2str(error));
}

absl::Status KafkaError(const rd_kafka_error_t* error) {
  return error == nullptr ? absl::OkStatus()
                          : KafkaError(rd_kafka_error_code(error));
}

}  // namespace aethergraph
