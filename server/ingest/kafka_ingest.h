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
#include "server/ingest/kafka_consumer.h"
#include "server/ingest/meter.h"

namespace aethergraph {

// JSON events or a WriteRequest. An empty message has no events.
absl::StatusOr<Message> DecodeKafkaMessage(std::string_view bytes);

// Commits a topic's messages. Each batch moves a cursor for every partition
// that it read, so the log holds the data and the offsets together or neither.
//
// While commits lag, librdkafka's queue fills, and it then fetches no more.
class KafkaIngest final : KafkaConsumer::Keeper {
 public:
  struct Options {
    KafkaSettings settings;
    bool stop_at_bad_message = false;
    // Called once, from another thread, if the stream cannot go on.
    std::function<void(const absl::Status&)> on_fatal;
  };

  // The store and the meter outlive it.
  static absl::StatusOr<std::unique_ptr<KafkaIngest>> Start(Store& store,
                                                            Meter& meter,
                                                            Options options);
  ~KafkaIngest() override { discoverer_.request_stop(); }

 private:
  struct Polled {
    int32_t partition;
    int64_t offset;
    absl::StatusOr<Message> message;
    Outcome outcome;
  };

  struct Filled {
    size_t done = 0;  // The messages that the group has dealt with.
    bool at_bad_message = false;
  };

  KafkaIngest(Store& store, Meter& meter, Options options);

  using Offsets = KafkaConsumer::Offsets;

  Offsets Kept() const override;
  absl::Status Keep(const Offsets& offsets) override;
  std::vector<CursorMove> MovesTo(const Offsets& offsets) const;
  void ShowLag();
  std::string Place(const Polled& polled) const;

  void Discover(const std::stop_token& stop);
  absl::Status Run(const std::stop_token& stop);
  absl::Status Gather(std::vector<Polled>& polled);
  Filled Fill(Group& group, std::vector<Polled>& polled) const;
  void Count(const Polled& polled, absl::Time now);

  Store& store_;
  Meter& meter_;
  const Options options_;
  const std::string cursor_prefix_;
  std::unique_ptr<KafkaConsumer> consumer_;
  std::atomic<size_t> in_hand_ = 0;  // Polled, and not yet committed.
  std::map<int32_t, prometheus::Counter*> received_;  // By partition.
  std::jthread discoverer_;
  std::jthread committer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_KAFKA_INGEST_H_
