// Lets clients read a store's resident tables, which outlast checkpoints.
//
// Thread-safe. Invariants:
// 1. A region that has been advertised stays registered, and its table alive,
//    for as long as the export. So an old advertisement is only ever
//    incomplete.
// 2. A segment is registered up to a power of two of its rows. When that is
//    outgrown a larger region joins it, so all of them pin under twice the
//    last.

#ifndef AETHERGRAPH_RDMA_TABLE_EXPORT_H_
#define AETHERGRAPH_RDMA_TABLE_EXPORT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "engine/store/snapshot.h"
#include "proto/graph.pb.h"
#include "rdma/device.h"

namespace aethergraph {

class TableExport {
 public:
  explicit TableExport(const Device& device) : device_(device) {}

  // Registers what is new, and lists all. After an error the list lacks rows,
  // which clients then fetch by gRPC.
  absl::Status Advertise(const Snapshot& snapshot, v1::RdmaTables& tables);

  uint64_t registered_bytes();

 private:
  struct Exported {
    std::shared_ptr<const FeatureTable> table;
    std::map<uint64_t, v1::RdmaRegion> regions;  // The newest of each segment.
  };

  absl::Status Cover(Exported& exported, uint64_t rows, size_t row_bytes);

  const Device& device_;
  std::mutex mutex_;
  std::map<ColumnId, Exported> exported_;
  std::vector<Device::Registration> registrations_;
  uint64_t registered_bytes_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_TABLE_EXPORT_H_
