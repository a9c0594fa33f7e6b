#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "server/ingest/group.h"
#include "server/ingest/ingest_metrics.h"
#include "server/ingest/kafka_consumer.h"
#include "server/ingest/warning_limit.h"

namespace aethergraph {

// Decodes a message that holds JSON events or a serialised WriteRequest. An
// empty message has no events.
absl::StatusOr<Message> DecodeKafkaMessage(
    std::string_view bytes, EventIds by_default = EventIds::kOwn);

// Commits a topic's messages. Each batch moves a cursor for every partition
// that it read, so the log holds the data and the offsets together or neither.
//
// If commits fall behind, librdkafka's queue fills and it stops fetching.
class KafkaIngest final : KafkaConsumer::OffsetStore {
 public:
  struct Options {
    KafkaSettings settings;
    bool stop_at_bad_message = false;
    // Called once, from another thread, if the stream cannot go on.
    std::function<void(const absl::Status&)> on_fatal;
    EventIds event_ids = EventIds::kOwn;
  };

  // `store` and `metrics` must outlive the result.
  static absl::StatusOr<std::unique_ptr<KafkaIngest>> Start(
      Store& store, IngestMetrics& metrics, Options options);
  ~KafkaIngest() override { discoverer_.request_stop(); }

 private:
  struct PolledMessage {
    int32_t partition;
    int64_t offset;
    absl::StatusOr<Message> message;
    MessageOutcome outcome;
  };

  struct FillResult {
    size_t done = 0;  // How many messages the group has taken or skipped.
    // Whether the next message is bad, and the options say to stop there.
    bool at_bad_message = false;
  };

  KafkaIngest(Store& store, IngestMetrics& metrics, Options options);

  using Offsets = KafkaConsumer::Offsets;

  Offsets StoredOffsets() const override;
  absl::Status StoreOffsets(const Offsets& offsets) override;
  // Returns a move for each offset that differs from the stored one.
  std::vector<CursorMove> CursorMovesTo(const Offsets& offsets) const;
  void UpdateLagGauge();
  // Names the message's offset, partition and topic, for errors.
  std::string DescribeMessage(const PolledMessage& polled) const;

  // The body of the thread that looks for new partitions. The committer cannot
  // do that, because a broker answers only after any pending fetch returns.
  void DiscoverUntilStopped(const std::stop_token& stop);

  // The body of the committer thread, which alone calls the functions below. An
  // error means that the daemon must exit.
  absl::Status CommitUntilStopped(const std::stop_token& stop);

  // Polls up to one group's worth of messages. Waits briefly for the first, and
  // not at all for the others.
  absl::Status PollMessages(std::vector<PolledMessage>& polled);

  // Adds the first messages of `polled` to `group`, and moves its cursors past
  // them.
  FillResult FillGroup(Group& group, std::vector<PolledMessage>& polled) const;

  // Updates the metrics for a message that was applied or skipped.
  void CountMessage(const PolledMessage& polled, absl::Time now);

  Store& store_;
  IngestMetrics& metrics_;
  const Options options_;
  const std::string cursor_prefix_;
  std::unique_ptr<KafkaConsumer> consumer_;
  std::atomic<size_t> uncommitted_ = 0;  // Messages polled but not committed.
  std::map<int32_t, prometheus::Counter*> received_;  // By partition.
  WarningLimit warnings_{/*burst=*/20};
  uint64_t unlogged_ = 0;  // Messages skipped since the last that was logged.
  std::jthread discoverer_;
  std::jthread committer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_
