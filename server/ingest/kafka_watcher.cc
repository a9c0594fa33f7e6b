#include "server/ingest/kafka_watcher.h"

#include <algorithm>
#include <new>
#include <utility>

#include "engine/base/sleep.h"
#include "server/ingest/kafka_progress.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// This is less than `fetch.error.backoff.ms`; see kafka_client.cc.
constexpr milliseconds kInterval(500);

int64_t OffsetOf(const KafkaOffsets& offsets, int32_t partition) {
  const auto found = offsets.find(partition);
  return found == offsets.end() ? 0 : found->second;
}

int64_t Lag(const KafkaOffsets& stored, const KafkaOffsets& ends) {
  int64_t lag = 0;
  for (const auto& [partition, end] : ends) {
    lag += std::max<int64_t>(0, end - OffsetOf(stored, partition));
  }
  return lag;
}

}  // namespace

KafkaWatcher::KafkaWatcher(const Store& store, const KafkaTopic& topic,
                           IngestMetrics& metrics, std::string group)
    : store_(store),
      topic_(topic),
      metrics_(metrics),
      group_(std::move(group)),
      thread_(
          [this](const std::stop_token& stop) { WatchUntilStopped(stop); }) {}

std::shared_ptr<const TopicState> KafkaWatcher::newest() const {
  return newest_.load();
}

void KafkaWatcher::WatchUntilStopped(const std::stop_token& stop) {
  for (bool running = true; running;) {
    try {
      Check(stop);
      running = SleepUnlessStopped(kInterval, stop);
      if (!running) CommitLastOffsets();
    } catch (const std::bad_alloc&) {
      running = SleepUnlessStopped(kInterval, stop);
    }
  }
}

void KafkaWatcher::Check(const std::stop_token& stop) {
  const absl::StatusOr<TopicState> answer = topic_.Describe(stop);
  if (stop.stop_requested()) return;
  if (!answer.ok() && answer.status() != answer_) {
    spdlog::warn("kafka: waiting for topic {}: {}", topic_.name(),
                 answer.status().message());
  }
  answer_ = answer.status();
  const auto state =
      answer.ok() ? std::make_shared<const TopicState>(*answer) : nullptr;
  newest_.store(state);
  if (state != nullptr) ends_ = state->ends;
  const KafkaOffsets stored = StoredOffsets();
  metrics_.lag().Set(static_cast<double>(Lag(stored, ends_)));
  metrics_.stalled().Set(
      std::chrono::duration<double>(NoteStalls(state.get(), stored)).count());
  if (state != nullptr) CommitIfDue(stored, stop);
}

KafkaOffsets KafkaWatcher::StoredOffsets() const {
  return TopicProgress::Load(store_.Pin()->cursors(), topic_.name())
      .NextOffsets();
}

KafkaWatcher::Clock::duration KafkaWatcher::NoteStalls(
    const TopicState* state, const KafkaOffsets& stored) {
  const Clock::time_point now = Clock::now();
  if (state != nullptr) {
    answered_ = now;
    moved_.resize(state->partitions, now);
    for (const auto& [partition, end] : state->ends) {
      const int64_t next = OffsetOf(stored, partition);
      if (next >= end || next != OffsetOf(previous_, partition)) {
        moved_[partition] = now;
      }
    }
    previous_ = stored;
  }
  return now - std::ranges::fold_left(moved_, answered_, std::ranges::min);
}

void KafkaWatcher::CommitIfDue(const KafkaOffsets& stored,
                               const std::stop_token& stop) {
  if (group_.empty() || stored.empty()) return;
  // Unchanged offsets are sent again too, or Kafka would let them expire.
  const bool urgent = commit_result_.ok() && stored != committed_;
  if (!urgent && Clock::now() < commit_time_ + seconds(5)) return;
  absl::Status result = topic_.Commit(group_, stored, stop);
  if (stop.stop_requested()) return;
  if (!result.ok() && result != commit_result_) {
    spdlog::warn("kafka: cannot commit offsets to group {}: {}", group_,
                 result.message());
  }
  commit_result_ = std::move(result);
  commit_time_ = Clock::now();
  committed_ = stored;
}

// This is left out if the brokers are failing, so as not to delay a shutdown.
void KafkaWatcher::CommitLastOffsets() {
  if (commit_result_.ok() && newest() != nullptr) {
    CommitIfDue(StoredOffsets(), std::stop_token());
  }
}

}  // namespace aethergraph
