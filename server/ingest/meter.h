#ifndef AETHERGRAPH_SERVER_INGEST_METER_H_
#define AETHERGRAPH_SERVER_INGEST_METER_H_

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
enum class Cause : uint8_t {
  kTruncated,  // These four are the Defects of a datagram.
  kOversized,
  kWrongKey,
  kMalformed,
  kOutOfRange,
  kInvalid,
  kRepeat,
  kTooLate,
  kOverload,
  kStoreFailed,
};

// Of a message that a Group did not admit.
inline Cause CauseOf(const absl::Status& status) {
  return absl::IsOutOfRange(status) ? Cause::kOutOfRange : Cause::kInvalid;
}

// What became of one message of a group.
struct Outcome {
  absl::Time time;  // Of the event, by its sender's clock.
  absl::Status status = absl::OkStatus();
  uint64_t events = 0;
};

// The metrics of one source, which docs/ingest.md lists. Thread-safe.
class Meter {
 public:
  Meter(prometheus::Registry& registry, const std::string& source);

  const std::string& source() const { return source_; }

  // Messages taken from a queue or a partition.
  prometheus::Counter& Received(const std::string& queue);
  void Drop(Cause cause, uint64_t count = 1);
  // Of a message that has just become visible.
  void Applied(const Outcome& outcome, absl::Time now);

  prometheus::Gauge& lag() { return lag_; }
  prometheus::Gauge& lost() { return lost_; }
  prometheus::Counter& reordered() { return reordered_; }
  prometheus::Counter& late_rows() { return late_rows_; }

 private:
  const std::string source_;
  prometheus::Family<prometheus::Counter>& received_;
  std::vector<prometheus::Counter*> dropped_;  // By cause.
  prometheus::Counter& events_;
  prometheus::Histogram& visible_;
  prometheus::Gauge& lag_;
  prometheus::Gauge& lost_;
  prometheus::Counter& reordered_;
  prometheus::Counter& late_rows_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_METER_H_
