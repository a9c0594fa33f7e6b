#include "server/ingest/ingest_metrics.h"

#include <algorithm>
#include <array>
#include <utility>

#include "telemetry/metric_family.h"

namespace aethergraph {
namespace {

using prometheus::BuildCounter;
using prometheus::BuildGauge;

constexpr std::array kCauseNames = {
    "truncated", "oversized", "wrong_key", "malformed", "out_of_range",
    "invalid",   "repeat",    "too_late",  "overload",  "store_failed"};
static_assert(kCauseNames.size() ==
              std::to_underlying(DropCause::kStoreFailed) + 1);

// Returns bounds from 100 microseconds to 70 seconds.
prometheus::Histogram::BucketBoundaries Buckets() {
  prometheus::Histogram::BucketBoundaries buckets;
  for (const double unit : {1e1, 1e2, 1e3, 1e4, 1e5, 1e6}) {
    for (const double step : {10, 15, 20, 30, 50, 70}) {
      buckets.push_back(unit * step / 1e6);
    }
  }
  return buckets;
}

}  // namespace

IngestMetrics::IngestMetrics(prometheus::Registry& registry,
                             const std::string& source)
    : source_(source),
      received_(Register(BuildCounter(), registry, "ingest_received_total",
                         "Datagrams and Kafka messages received")),
      events_(Register(BuildCounter(), registry, "ingest_events_total",
                       "Edges, rows and additions of nodes applied")
                  .Add({{"source", source}})),
      visible_(Register(prometheus::BuildHistogram(), registry,
                        "ingest_visible_seconds",
                        "Time from sending a message until reads see it")
                   .Add({{"source", source}}, Buckets())),
      lag_(Register(BuildGauge(), registry, "ingest_lag_messages",
                    "Messages that wait to be applied")
               .Add({{"source", source}})),
      lost_(Register(BuildGauge(), registry, "ingest_lost_datagrams",
                     "Datagrams that later ones have passed, and that have not "
                     "come since")
                .Add({{"source", source}})),
      reordered_(Register(BuildCounter(), registry, "ingest_reordered_total",
                          "Datagrams that came after a later one")
                     .Add({{"source", source}})),
      late_rows_(Register(BuildCounter(), registry, "ingest_late_rows_total",
                          "Rows left out because their sender's newer one came "
                          "first")
                     .Add({{"source", source}})) {
  auto& dropped = Register(BuildCounter(), registry, "ingest_dropped_total",
                           "Messages that changed nothing");
  for (const char* cause : kCauseNames) {
    dropped_.push_back(&dropped.Add({{"source", source}, {"cause", cause}}));
  }
}

prometheus::Counter& IngestMetrics::ReceivedCounter(const std::string& queue) {
  return received_.Add({{"source", source_}, {"queue", queue}});
}

void IngestMetrics::CountDropped(DropCause cause, uint64_t count) {
  dropped_[std::to_underlying(cause)]->Increment(static_cast<double>(count));
}

void IngestMetrics::CountApplied(const MessageOutcome& outcome,
                                 absl::Time now) {
  events_.Increment(static_cast<double>(outcome.events));
  if (outcome.time <= absl::UnixEpoch()) return;  // The sender gave no time.
  visible_.Observe(std::max(0.0, absl::ToDoubleSeconds(now - outcome.time)));
}

}  // namespace aethergraph
