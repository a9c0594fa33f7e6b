#include "server/ingest/kafka_ingest.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <ranges>
#include <string>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "server/ingest/kafka_resume.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kShortestPause(500);
constexpr milliseconds kLongestPause(30'000);

std::string GroupOf(const KafkaSettings& settings) {
  const auto group = settings.values.find("group.id");
  return group == settings.values.end() ? "" : group->second;
}

}  // namespace

absl::StatusOr<std::unique_ptr<KafkaIngest>> KafkaIngest::Start(
    Store& store, IngestMetrics& metrics, Options options) {
  AG_ASSIGN_OR_RETURN(const KafkaReset reset, options.settings.Reset());
  AG_ASSIGN_OR_RETURN(std::unique_ptr<KafkaTopic> topic,
                      KafkaTopic::Open(options.settings));
  return absl::WrapUnique(new KafkaIngest(store, metrics, std::move(options),
                                          reset, std::move(topic)));
}

KafkaIngest::KafkaIngest(Store& store, IngestMetrics& metrics, Options options,
                         KafkaReset reset, std::unique_ptr<KafkaTopic> topic)
    : options_(std::move(options)),
      reset_(reset),
      topic_(std::move(topic)),
      committer_(
          store, metrics,
          {topic_->name(), options_.stop_at_bad_message, options_.event_ids}),
      watcher_(store, *topic_, metrics, GroupOf(options_.settings)),
      reader_([this](const std::stop_token& stop) { ReadUntilStopped(stop); }) {
}

void KafkaIngest::ReadUntilStopped(const std::stop_token& stop) {
  absl::Status previous;
  milliseconds pause = kShortestPause;
  do {
    const auto started = std::chrono::steady_clock::now();
    absl::Status status = ReadWithNewConsumer(stop);
    if (stop.stop_requested()) return;
    if (absl::IsDataLoss(status)) return options_.on_fatal(At("kafka", status));
    const bool repeats =
        status == previous &&
        std::chrono::steady_clock::now() < started + kLongestPause;
    if (!status.ok() && !repeats) {
      spdlog::warn("kafka: reading has stopped: {}; it will be tried again",
                   status.message());
    }
    // Asking the brokers again costs little. A write that keeps failing may
    // take all the memory each time, so it is tried less and less often.
    const bool backs_off =
        repeats && !status.ok() && !absl::IsUnavailable(status);
    pause = backs_off ? std::min(2 * pause, kLongestPause) : kShortestPause;
    previous = std::move(status);
  } while (SleepUnlessStopped(pause, stop));
}

absl::Status KafkaIngest::ReadWithNewConsumer(const std::stop_token& stop) try {
  while (watcher_.newest() == nullptr) {  // The watcher logs the cause.
    if (!SleepUnlessStopped(milliseconds(20), stop)) return absl::OkStatus();
  }
  committer_.Load();
  AG_ASSIGN_OR_RETURN(const TopicState state, topic_->Describe(stop));
  AG_ASSIGN_OR_RETURN(
      const ResumePlan plan,
      PlanResume(*topic_, state, committer_.progress(), rewritten_, reset_));
  AG_RETURN_IF_ERROR(committer_.Commit(plan.progress));
  rewritten_.clear();
  for (const std::string& warning : plan.warnings) {
    spdlog::warn("kafka: {}", warning);
  }
  AG_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaConsumer> consumer,
                      KafkaConsumer::Create(options_.settings, plan.first));
  if (std::exchange(partitions_, plan.first.size()) != plan.first.size()) {
    spdlog::info("kafka: reading {} partitions of {}", partitions_,
                 topic_->name());
  }
  while (!stop.stop_requested()) {
    std::vector<KafkaRecord> records;
    // An error is returned only once the messages before it are committed.
    const absl::Status polled = Poll(*consumer, records);
    if (!rewritten_.empty() || TopicMayHaveChanged(plan.first)) break;
    AG_RETURN_IF_ERROR(committer_.Commit(records, consumer->ends_reached()));
    AG_RETURN_IF_ERROR(polled);
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status KafkaIngest::Poll(KafkaConsumer& consumer,
                               std::vector<KafkaRecord>& records) {
  for (size_t bytes = 0; bytes < kGroupBytes;) {
    AG_ASSIGN_OR_RETURN(KafkaRecord record,
                        consumer.Poll(milliseconds(bytes == 0 ? 100 : 0)));
    if (!record) break;
    bytes += std::max(record.value().size(), kLeastMessageBytes);
    const PartitionProgress& applied =
        committer_.progress().partitions.at(record.partition());
    if (record.offset() >= applied.next) {
      records.push_back(std::move(record));
    } else if (record.offset() == applied.last &&
               ChecksumOf(record) != applied.checksum) {
      rewritten_.insert(record.partition());
    }
  }
  return absl::OkStatus();
}

bool KafkaIngest::TopicMayHaveChanged(const KafkaOffsets& assigned) const {
  const std::shared_ptr<const TopicState> state = watcher_.newest();
  return state == nullptr || committer_.progress().IsAnotherTopic(state->id) ||
         !std::ranges::includes(assigned | std::views::keys,
                                state->ends | std::views::keys);
}

}  // namespace aethergraph
