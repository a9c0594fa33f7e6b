#ifndef AETHERGRAPH_SERVER_INGEST_INGEST_METRICS_H_
#define AETHERGRAPH_SERVER_INGEST_INGEST_METRICS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace aethergraph {

// Why a message changed nothing.
enum class DropCause : uint8_t {
  // The first four have the same values as a datagram's Defect.
  kTruncated,
  kOversized,
  kWrongKey,
  kMalformed,
  kOutOfRange,   // It names a node or an edge that does not exist.
  kInvalid,      // It does not fit the schema.
  kRepeat,       // The same datagram has arrived before.
  kTooLate,      // It is too far behind its sender's newest datagram.
  kOverload,     // The receive buffer was full.
  kStoreFailed,  // The store could not commit it.
  kTombstone,    // It is a Kafka message without a value.
};

// Returns the cause for a message that a Group refused with `status`.
inline DropCause DropCauseOf(const absl::Status& status) {
  return absl::IsOutOfRange(status) ? DropCause::kOutOfRange
                                    : DropCause::kInvalid;
}

// What became of one message of a group.
struct MessageOutcome {
  absl::Time time;  // When the message was sent, by its sender's clock.
  absl::Status status = absl::OkStatus();
  uint64_t events = 0;  // The edges, rows and additions of nodes in it.
};

// The metrics of one source of events: "kafka", "udp" or "xdp". docs/ingest.md
// lists them. Thread-safe.
class IngestMetrics {
 public:
  IngestMetrics(prometheus::Registry& registry, const std::string& source);
  IngestMetrics(const IngestMetrics&) = delete;
  // The series outlive this, so it clears the gauges that would keep an alert
  // on.
  ~IngestMetrics();

  const std::string& source() const { return source_; }

  // Returns the counter of messages taken from one queue or partition.
  prometheus::Counter& ReceivedCounter(const std::string& queue);

  // Counts messages that changed nothing.
  void CountDropped(DropCause cause, uint64_t count = 1);

  // Counts messages that each had this outcome, and became visible at `now`.
  void CountApplied(const MessageOutcome& outcome, absl::Time now,
                    uint64_t count = 1);

  // The messages that wait to be applied.
  prometheus::Gauge& lag() { return lag_; }
  // For how many seconds a topic could not be read.
  prometheus::Gauge& stalled() { return stalled_; }
  // The datagrams that are missing from their senders' sequences.
  prometheus::Gauge& lost() { return lost_; }
  // The datagrams that arrived after a later one of the same sender.
  prometheus::Counter& reordered() { return reordered_; }
  // The rows left out because a later datagram had already written them.
  prometheus::Counter& late_rows() { return late_rows_; }

 private:
  const std::string source_;
  prometheus::Family<prometheus::Counter>& received_;
  std::vector<prometheus::Counter*> dropped_;  // Indexed by DropCause.
  prometheus::Counter& events_;
  prometheus::Histogram& visible_;
  prometheus::Gauge& lag_;
  prometheus::Gauge& stalled_;
  prometheus::Gauge& lost_;
  prometheus::Counter& reordered_;
  prometheus::Counter& late_rows_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_INGEST_METRICS_H_
