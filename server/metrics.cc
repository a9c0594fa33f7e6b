#include "server/metrics.h"

#include "absl/base/no_destructor.h"
#include "engine/base/counters.h"
#include "telemetry/metric_family.h"
#include "telemetry/process_metrics.h"

namespace aethergraph {

using prometheus::BuildCounter;

Metrics::Metrics(const Store& store, const WorkSlots& slots,
                 const WorkSlots& quick_slots, const Health& health)
    : store_(store),
      slots_(slots),
      quick_slots_(quick_slots),
      health_(health),
      calls_(Register(BuildCounter(), registry_, "rpc_calls_total",
                      "Finished calls")),
      call_seconds_(Register(prometheus::BuildHistogram(), registry_,
                             "rpc_duration_seconds",
                             "Time from a request to the end of its reply")),
      sent_bytes_(Register(BuildCounter(), registry_,
                           "transport_sent_bytes_total",
                           "Bytes of arrays in replies")),
      tcp_bytes_(sent_bytes_.Add({{"transport", "tcp"}})),
      shm_bytes_(sent_bytes_.Add({{"transport", "shm"}})),
      sessions_(RegisterGauge(registry_, "transport_shm_sessions",
                              "Clients that hold shared memory")),
      leases_(RegisterGauge(registry_, "store_leases",
                            "Snapshots that clients have pinned")) {}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  const auto set = [&](const char* name, const char* help, uint64_t value) {
    RegisterGauge(registry_, name, help).Set(static_cast<double>(value));
  };
  const PinnedSnapshot snapshot = store_.Pin();
  uint64_t nodes = 0;
  uint64_t edges = 0;
  for (const TypeId type : snapshot->schema().types()) {
    const TypeInfo& info = snapshot->schema()[type];
    if (type.kind == Kind::kNode && info.name == kNotesType) continue;
    (type.kind == Kind::kNode ? nodes : edges) += info.count;
  }
  set("store_epoch", "The newest epoch", snapshot->epoch());
  set("store_nodes", "Nodes of all types", nodes);
  set("store_edges", "Edges of all types", edges);
  set("store_bytes", "Bytes of indexes and columns", snapshot->bytes());
  const Shard shard = snapshot->schema().shard;
  set("store_shard_index", "The I of --shard I/N, or 0", shard.index);
  set("store_shards", "The N of --shard I/N, or 0", shard.count);
  set("rpc_queued_calls", "Reads that wait for their turn",
      slots_.queued() + quick_slots_.queued());
  std::vector<prometheus::MetricFamily> all = registry_.Collect();
  all.append_range(health_.Collect());
  all.append_range(ProcessMetrics());
  return all;
}

void Metrics::CountCall(const std::string& method, const absl::Status& status,
                        std::chrono::duration<double> time) {
  static const absl::NoDestructor<prometheus::Histogram::BucketBoundaries>
      kBuckets(Latency::kBounds.begin(), Latency::kBounds.end());
  calls_
      .Add({{"method", method},
            {"code", absl::StatusCodeToString(status.code())}})
      .Increment();
  call_seconds_.Add({{"method", method}}, *kBuckets).Observe(time.count());
}

void Metrics::CountSent(uint64_t by_shared_memory, uint64_t by_tcp) {
  shm_bytes_.Increment(static_cast<double>(by_shared_memory));
  tcp_bytes_.Increment(static_cast<double>(by_tcp));
}

}  // namespace aethergraph
