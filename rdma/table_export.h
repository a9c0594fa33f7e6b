// Registers a store's resident feature tables with an RDMA card, so that
// clients can read them. A resident table stays at its address through
// checkpoints. An advertisement is the list of registered regions that a client
// is sent.
//
// Thread-safe. Invariants:
// 1. A region that has been advertised stays registered, and its table alive,
//    for as long as the graph has that table. So an old advertisement may lack
//    new rows, but is not wrong. Once an attribute is dropped or replaced,
//    every slot of its table reads as torn (see FeatureTable::Retire), and the
//    next advertisement ends its registrations.
// 2. A segment's region covers its rows, rounded up to a power of two. When the
//    segment outgrows it, a larger region is registered as well. Together they
//    count as less than twice the largest against the locked-memory limit.

#ifndef AETHERGRAPH_RDMA_TABLE_EXPORT_H_
#define AETHERGRAPH_RDMA_TABLE_EXPORT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "engine/base/mutex.h"
#include "engine/store/snapshot.h"
#include "proto/graph.pb.h"
#include "rdma/device.h"

namespace aethergraph {

class TableExport {
 public:
  explicit TableExport(const Device& device) : device_(device) {}

  // Registers the rows of `snapshot` that are not yet registered, and lists
  // every exported table in `tables`. After an error the list is still valid
  // but lacks some rows, which clients then fetch by gRPC.
  absl::Status Advertise(const Snapshot& snapshot, v1::RdmaTables& tables);

  // The total size of all registrations.
  uint64_t registered_bytes();

 private:
  struct Exported {
    std::shared_ptr<const FeatureTable> table;
    uint64_t id = 0;
    uint64_t last_epoch =
        0;  // The newest epoch that is known to have the table.
    std::vector<Device::Registration> registrations;
    uint64_t registered_bytes = 0;
    std::map<uint64_t, v1::RdmaRegion> regions;  // The newest of each segment.
  };

  // Registers the table's first `rows` rows, except in segments that have never
  // been written.
  absl::Status RegisterRows(Exported& exported, uint64_t rows, size_t row_bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Device& device_;
  Mutex mutex_;
  std::map<const FeatureTable*, Exported> exported_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_TABLE_EXPORT_H_
