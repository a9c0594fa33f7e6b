#include "server/ingest/ingest_metrics.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/base/no_destructor.h"
#include "telemetry/metric_family.h"

namespace aethergraph {
namespace {

using prometheus::BuildCounter;

constexpr std::array kCauseNames = {"truncated",    "oversized",    "wrong_key",
                                    "malformed",    "out_of_range", "invalid",
                                    "repeat",       "too_late",     "overload",
                                    "store_failed", "tombstone"};
static_assert(kCauseNames.size() ==
              std::to_underlying(DropCause::kTombstone) + 1);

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

// Observes the same value `count` times.
void Observe(prometheus::Histogram& histogram, double value, uint64_t count) {
  if (count == 1) return histogram.Observe(value);
  static const absl::NoDestructor bounds(Buckets());
  std::vector<double> counts(bounds->size() + 1);
  counts[std::ranges::lower_bound(*bounds, value) - bounds->begin()] =
      static_cast<double>(count);
  histogram.ObserveMultiple(counts, value * static_cast<double>(count));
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
      lag_(RegisterGauge(registry, "ingest_lag_messages",
                         "Messages that wait to be applied",
                         {{"source", source}})),
      stalled_(RegisterGauge(registry, "ingest_stalled_seconds",
                             "Time since the brokers last answered, or since a "
                             "partition with waiting messages last moved on",
                             {{"source", source}})),
      lost_(RegisterGauge(
          registry, "ingest_lost_datagrams",
          "Datagrams that later ones have passed, and that have not "
          "come since",
          {{"source", source}})),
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

IngestMetrics::~IngestMetrics() {
  lag_.Set(0);
  stalled_.Set(0);
}

prometheus::Counter& IngestMetrics::ReceivedCounter(const std::string& queue) {
  return received_.Add({{"source", source_}, {"queue", queue}});
}

void IngestMetrics::CountDropped(DropCause cause, uint64_t count) {
  dropped_[std::to_underlying(cause)]->Increment(static_cast<double>(count));
}

void IngestMetrics::CountApplied(const MessageOutcome& outcome, absl::Time now,
                                 uint64_t count) {
  const double seconds =
      std::max(0.0, absl::ToDoubleSeconds(now - outcome.time));
  // A time of zero or less means that the sender gave none.
  if (outcome.time > absl::UnixEpoch()) Observe(visible_, seconds, count);
  events_.Increment(static_cast<double>(outcome.events * count));
}

}  // namespace aethergraph
