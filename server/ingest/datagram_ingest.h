#ifndef AETHERGRAPH_SERVER_INGEST_DATAGRAM_INGEST_H_
#define AETHERGRAPH_SERVER_INGEST_DATAGRAM_INGEST_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "engine/store/store.h"
#include "server/ingest/group.h"
#include "server/ingest/ingest_metrics.h"
#include "server/ingest/senders.h"
#include "server/ingest/warning_limit.h"
#include "xdp/datagram.h"
#include "xdp/receiver.h"

namespace aethergraph {

// Commits the datagrams that a set of receivers get. Each receiver has a poller
// thread that only fills its ring, so datagrams are still received during a
// sync. One committer thread reads all the rings, and decodes and commits.
class DatagramIngest {
 public:
  // A socket, or one receive queue of a network interface.
  struct Queue {
    std::unique_ptr<Receiver> receiver;
    IngestMetrics* metrics;
    std::string name;  // The `queue` label of its metrics.
    std::optional<int> core = std::nullopt;  // The core to pin its poller to.
  };

  // `store` and the queues' metrics must outlive this object.
  DatagramIngest(Store& store, DatagramKey key, std::vector<Queue> queues,
                 EventIds event_ids = EventIds::kOwn);

  // Stops the pollers, and then commits the datagrams that are in the rings.
  ~DatagramIngest();

 private:
  using Clock = std::chrono::steady_clock;

  // The oldest datagram of a queue, decoded but not yet taken.
  struct Head {
    Datagram datagram;
    Clock::time_point arrival;
    IngestMetrics* metrics;
  };

  // A datagram that is neither a repeat nor too late, and waits to be
  // committed.
  struct Accepted {
    DatagramHeader header;
    Message message;
    IngestMetrics* metrics;
    MessageOutcome outcome;
    uint64_t late_rows = 0;
  };

  // The body of a poller thread.
  void PollUntilStopped(const Queue& queue, prometheus::Counter& received,
                        const std::stop_token& stop);
  void WakeCommitter();

  // The body of the committer thread, which alone calls the functions below.
  void CommitUntilStopped(const std::stop_token& stop);

  // Takes up to one group's worth of datagrams from the rings. Returns false if
  // there was nothing to take.
  bool TakeDatagrams(std::vector<Accepted>& accepted);

  // Decodes the next frame of each queue that has no head. Returns their bytes.
  size_t DecodeHeads();

  // Takes the head that has been due longest. A head is due when it arrives, or
  // a little later if earlier datagrams of its sender may be in another queue.
  std::optional<Head> TakeDueHead();

  // Appends the datagram to `accepted`, unless it is a repeat or too late.
  void CheckSequence(Head head, std::vector<Accepted>& accepted);

  absl::Status AddTo(Group& group, Accepted& datagram);

  // Commits the first datagrams of `accepted` as one group. Returns how many it
  // has applied or dropped, which is at least one.
  size_t Commit(std::span<Accepted> accepted);

  // Counts a dropped datagram. Logs `reason`, if given, at most once a second.
  void Drop(IngestMetrics& metrics, DropCause cause,
            std::string_view reason = "");

  Store& store_;
  const DatagramKey key_;
  const std::vector<Queue> queues_;
  const EventIds event_ids_;
  // The committer sleeps until this count changes.
  std::atomic<uint32_t> wakeups_ = 0;

  // Only the committer uses these three.
  Senders senders_;
  std::vector<std::optional<Head>> heads_;  // One for each queue.
  WarningLimit warnings_{/*burst=*/1};

  std::vector<std::jthread> pollers_;
  std::jthread committer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_DATAGRAM_INGEST_H_
