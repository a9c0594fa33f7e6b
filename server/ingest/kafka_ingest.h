#ifndef AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_
#define AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "server/ingest/ingest_metrics.h"
#include "server/ingest/kafka_committer.h"
#include "server/ingest/kafka_watcher.h"

namespace aethergraph {

// Applies each message of a topic once, until it is destroyed.
//
// It recovers from everything in the way that it starts: it drops its consumer
// and all that was not committed, compares the stored cursors with the topic,
// and makes a new consumer. If commits fall behind, librdkafka's queue fills
// and it stops fetching.
class KafkaIngest {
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

 private:
  KafkaIngest(Store& store, IngestMetrics& metrics, Options options,
              KafkaReset reset, std::unique_ptr<KafkaTopic> topic);

  // The body of the reader thread, which alone calls the functions below.
  void ReadUntilStopped(const std::stop_token& stop);

  // Reads with one consumer, until it is stopped, the topic changes, or
  // something fails. Only DATA_LOSS means that trying again is of no use.
  absl::Status ReadWithNewConsumer(const std::stop_token& stop);

  // Polls up to one group's worth of new messages. Waits briefly for the first,
  // and not at all for the others.
  absl::Status Poll(KafkaConsumer& consumer, std::vector<KafkaRecord>& records);

  // Whether the watcher has seen another topic, or partitions beyond
  // `assigned`. A topic that it has lost sight of may come back changed, so
  // that counts too.
  bool TopicMayHaveChanged(const KafkaOffsets& assigned) const;

  const Options options_;
  const KafkaReset reset_;
  const std::unique_ptr<KafkaTopic> topic_;
  KafkaCommitter committer_;
  // The partitions in which another message has replaced the last one applied.
  std::set<int32_t> rewritten_;
  size_t partitions_ = 0;  // How many the log last said are being read.
  KafkaWatcher watcher_;
  std::jthread reader_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_
