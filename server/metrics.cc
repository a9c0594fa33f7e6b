#include "server/metrics.h"

#include "absl/base/no_destructor.h"
#include "server/metric_family.h"

namespace aethergraph {

using prometheus::BuildCounter;

Metrics::Metrics()
    : registry_(std::make_shared<prometheus::Registry>()),
      calls_(Register(BuildCounter(), *registry_, "rpc_calls_total",
                      "Finished calls")),
      call_seconds_(Register(prometheus::BuildHistogram(), *registry_,
                             "rpc_duration_seconds",
                             "Time from a request to the end of its reply")),
      batches_(Register(BuildCounter(), *registry_, "sampler_batches_total",
                        "Batches sampled")
                   .Add({})),
      nodes_(Register(BuildCounter(), *registry_, "sampler_nodes_total",
                      "Nodes in sampled batches")
                 .Add({})),
      edges_(Register(BuildCounter(), *registry_, "sampler_edges_total",
                      "Edges in sampled batches")
                 .Add({})),
      sent_bytes_(Register(BuildCounter(), *registry_,
                           "transport_sent_bytes_total",
                           "Bytes of arrays in replies")),
      tcp_bytes_(sent_bytes_.Add({{"transport", "tcp"}})),
      shm_bytes_(sent_bytes_.Add({{"transport", "shm"}})),
      sessions_(Register(prometheus::BuildGauge(), *registry_,
                         "transport_shm_sessions",
                         "Clients that hold shared memory")
                    .Add({})),
      writes_(Register(BuildCounter(), *registry_, "store_writes_total",
                       "Acknowledged batches")
                  .Add({})),
      leases_(Register(prometheus::BuildGauge(), *registry_, "store_leases",
                       "Snapshots that clients have pinned")
                  .Add({})) {}

void Metrics::CountCall(const std::string& method, const absl::Status& status,
                        std::chrono::duration<double> time) {
  static const absl::NoDestructor<prometheus::Histogram::BucketBoundaries>
      kBuckets({0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                0.05, 0.1, 0.25, 0.5, 1, 2.5, 10});
  calls_
      .Add({{"method", method},
            {"code", absl::StatusCodeToString(status.code())}})
      .Increment();
  call_seconds_.Add({{"method", method}}, *kBuckets).Observe(time.count());
}

void Metrics::CountSample(const Batch& batch) {
  batches_.Increment();
  for (const Field& field : batch.fields) {
    if (field.is_attribute) continue;
    if (field.name == kNodeIds) {
      nodes_.Increment(static_cast<double>(field.array.rows()));
    }
    if (field.name == kEdgeIndex) {
      edges_.Increment(static_cast<double>(field.array.shape[1]));
    }
  }
}

void Metrics::CountSent(size_t bytes, bool shared) {
  (shared ? shm_bytes_ : tcp_bytes_).Increment(static_cast<double>(bytes));
}

std::vector<prometheus::MetricFamily> DiskMetrics::Collect() const {
  prometheus::Registry registry;
  const auto add = [&](const char* name, const char* help, uint64_t value) {
    Register(BuildCounter(), registry, name, help)
        .Add({})
        .Increment(static_cast<double>(value));
  };
  const DiskStats stats = disk_->stats();
  add("features_cache_hits_total", "Rows on disk found in the cache",
      stats.hits);
  add("features_cache_misses_total", "Rows read from disk", stats.misses);
  add("features_reads_total", "Reads by io_uring", stats.reads);
  add("features_read_bytes_total", "Bytes read by io_uring", stats.bytes_read);
  return registry.Collect();
}

}  // namespace aethergraph
