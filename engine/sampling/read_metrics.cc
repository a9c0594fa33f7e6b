#include "engine/sampling/read_metrics.h"

#include <optional>
#include <variant>

#include "engine/base/counters.h"

namespace aethergraph {
namespace {

Counter batches("sampler_batches_total", "Batches sampled");
Counter nodes("sampler_nodes_total", "Nodes in sampled batches");
Counter edges("sampler_edges_total", "Edges in sampled batches");
Latency sampling("sampler_duration_seconds",
                 "Time to sample a batch and gather its attributes");
Counter rows("features_rows_total", "Rows of attributes gathered");
Counter bytes("features_bytes_total", "Bytes of attributes gathered");

}  // namespace

absl::StatusOr<Batch> Counted(const Query& query,
                              absl::FunctionRef<absl::StatusOr<Batch>()> read) {
  // A query without seeds is not counted as a batch: a loader sends one only to
  // have the indexes built.
  const auto* sample = std::get_if<SampleQuery>(&query);
  std::optional<Latency::Timer> timer;
  if (sample != nullptr && !sample->seeds.empty()) timer.emplace(sampling);
  absl::StatusOr<Batch> batch = read();
  if (!batch.ok()) return batch;
  if (timer) batches.Add();
  for (const auto& [type, name, is_attribute, array] : batch->fields) {
    if (array.shape.empty()) continue;
    if (is_attribute) {
      rows.Add(array.rows());
      bytes.Add(array.data.size());
    } else if (name == kNodeIds) {
      nodes.Add(array.rows());
    } else if (name == kEdgeIndex) {
      edges.Add(array.shape.back());
    }
  }
  return batch;
}

}  // namespace aethergraph
