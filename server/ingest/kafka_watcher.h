#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_WATCHER_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_WATCHER_H_

#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "engine/base/guarded.h"
#include "engine/store/store.h"
#include "server/ingest/ingest_metrics.h"
#include "server/ingest/kafka_topic.h"

namespace aethergraph {

// Twice a second, compares a topic with the offsets that the graph has stored.
// It sets the gauges of lag and of stalls, and copies the offsets to a consumer
// group. It goes by the brokers and the store alone, so it sees a stall
// whatever the cause is.
class KafkaWatcher {
 public:
  // An empty `group` means none. The others must outlive the watcher.
  KafkaWatcher(const Store& store, const KafkaTopic& topic,
               IngestMetrics& metrics, std::string group);

  // Returns what the brokers said at the latest check, or null if that failed.
  // Thread-safe.
  std::shared_ptr<const TopicState> newest() const;

 private:
  using Clock = std::chrono::steady_clock;

  void WatchUntilStopped(const std::stop_token& stop);
  void Check(const std::stop_token& stop);
  KafkaOffsets StoredOffsets() const;
  // Returns for how long the stream has been stalled. `state` may be null.
  Clock::duration NoteStalls(const TopicState* state,
                             const KafkaOffsets& stored);
  void CommitIfDue(const KafkaOffsets& stored, const std::stop_token& stop);
  void CommitLastOffsets();

  const Store& store_;
  const KafkaTopic& topic_;
  IngestMetrics& metrics_;
  const std::string group_;

  Guarded<std::shared_ptr<const TopicState>> newest_;

  // Only the watcher's thread uses these.
  absl::Status answer_;    // Of the brokers, at the latest check.
  KafkaOffsets ends_;      // As the brokers last gave them.
  KafkaOffsets previous_;  // The stored offsets at the check before.
  // When the brokers last answered, and when each partition last moved on or
  // had nothing to read.
  Clock::time_point answered_ = Clock::now();
  std::vector<Clock::time_point> moved_;
  KafkaOffsets committed_;  // What was last sent to the group.
  absl::Status commit_result_;
  Clock::time_point commit_time_;

  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_WATCHER_H_
