#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_COMMITTER_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_COMMITTER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "engine/store/store.h"
#include "server/ingest/ingest_metrics.h"
#include "server/ingest/kafka_message.h"
#include "server/ingest/kafka_progress.h"
#include "server/ingest/warning_limit.h"

namespace aethergraph {

// Commits a topic's messages, and counts them. Each batch moves the cursors of
// the partitions that it read, so the log holds the data and the offsets
// together or neither. For one thread at a time.
//
// After an error or std::bad_alloc, call Load to learn what was committed.
class KafkaCommitter {
 public:
  struct Options {
    std::string topic;
    bool stop_at_bad_message = false;
    EventIds event_ids = EventIds::kOwn;
  };

  // `store` and `metrics` must outlive the committer.
  KafkaCommitter(Store& store, IngestMetrics& metrics, Options options);

  // Reads `progress` from the store.
  void Load() { progress_ = Stored(); }
  const TopicProgress& progress() const { return progress_; }

  // Commits a change of the progress alone.
  absl::Status Commit(const TopicProgress& progress);

  // Commits the records, and then moves on to the `ends` that follow them. If
  // the options say to stop at a bad message, that is DATA_LOSS.
  absl::Status Commit(std::span<const KafkaRecord> records,
                      const KafkaOffsets& ends);

 private:
  // What became of one message, or of several that were joined.
  struct Outcome {
    std::span<const KafkaRecord> records;
    absl::Status status;
    bool decoded = true;
    uint64_t events = 0;
  };

  // The messages that are still to be committed, as fetched and as decoded.
  struct Waiting {
    std::span<const KafkaRecord> records;
    std::deque<DecodedMessages> decoded;
  };

  TopicProgress Stored() const;
  // Has `fill` add to a group and change the progress, and commits both.
  absl::Status CommitGroup(
      absl::FunctionRef<void(Group&, TopicProgress&)> fill);

  // Moves messages from the front of `waiting` into the group, and notes their
  // outcomes. Returns the error of a bad message at which reading must stop.
  absl::Status Fill(Group& group, Waiting& waiting,
                    std::vector<Outcome>& outcomes) const;
  // Replaces the joined messages at the front of `waiting` with single ones.
  void Split(Waiting& waiting) const;

  void Count(const Outcome& outcome, absl::Time now);
  void CountSkipped(const Outcome& outcome);
  // Names the message's offset, partition and topic.
  std::string Describe(const KafkaRecord& record) const;

  Store& store_;
  IngestMetrics& metrics_;
  const Options options_;
  TopicProgress progress_;
  std::map<int32_t, prometheus::Counter*> received_;  // By partition.
  WarningLimit warnings_{/*burst=*/20};
  uint64_t unlogged_ = 0;  // Messages skipped since the last that was logged.
  bool logged_tombstone_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_COMMITTER_H_
