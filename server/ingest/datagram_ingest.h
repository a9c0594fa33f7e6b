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
#include "server/ingest/meter.h"
#include "server/ingest/senders.h"
#include "xdp/datagram.h"
#include "xdp/receiver.h"

namespace aethergraph {

// Commits what receivers get. Each has a thread that only polls it, so that
// datagrams are still taken in during a sync; one more thread reads all their
// rings, and does the rest.
class DatagramIngest {
 public:
  struct Queue {
    std::unique_ptr<Receiver> receiver;
    Meter* meter;
    std::string name;
    std::optional<int> core = std::nullopt;  // For its thread.
  };

  // The store and the meters outlive it.
  DatagramIngest(Store& store, DatagramKey key, std::vector<Queue> queues);

  // Commits what has been handed on.
  ~DatagramIngest();

 private:
  using Clock = std::chrono::steady_clock;

  // The oldest datagram of a queue.
  struct Front {
    Datagram datagram;
    Clock::time_point arrival;
    Meter* meter;
  };

  struct Accepted {
    DatagramHeader header;
    Message message;
    Meter* meter;
    Outcome outcome;
    uint64_t late_rows = 0;
  };

  void Poll(const Queue& queue, prometheus::Counter& received,
            const std::stop_token& stop);
  void Ring();

  void Run(const std::stop_token& stop);
  bool Gather(std::vector<Accepted>& accepted);
  size_t DecodeFronts();
  std::optional<Front> TakeDue();
  void Accept(Front front, std::vector<Accepted>& accepted);
  absl::Status AddTo(Group& group, Accepted& datagram);
  size_t Commit(std::span<Accepted> accepted);
  // With a reason, it may be logged.
  void Drop(Meter& meter, Cause cause, std::string_view reason = "");

  Store& store_;
  const DatagramKey key_;
  const std::vector<Queue> queues_;
  std::atomic<uint32_t> bell_ = 0;  // Changes when there is more to do.

  // The committer's own.
  Senders senders_;
  std::vector<std::optional<Front>> fronts_;  // By queue.
  Clock::time_point quiet_until_;

  std::vector<std::jthread> pollers_;
  std::jthread committer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_DATAGRAM_INGEST_H_
