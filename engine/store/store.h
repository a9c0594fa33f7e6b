#ifndef AETHERGRAPH_ENGINE_STORE_STORE_H_
#define AETHERGRAPH_ENGINE_STORE_STORE_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/graph_io.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Owns a graph and publishes it as snapshots. Thread-safe.
class Store {
 public:
  explicit Store(StoredGraph stored);
  static absl::StatusOr<std::shared_ptr<Store>> Load(
      const Path& path, const ReadOptions& options = {});

  // The newest snapshot, which stays as it is for as long as it is held.
  std::shared_ptr<const Snapshot> Pin() const;

  // See StaticGraph::SetAttribute. Earlier pins keep the earlier column.
  absl::Status SetAttribute(TypeId type, const std::string& name,
                            const Array& values);

  absl::Status Save(const Path& path, Indexes indexes = Indexes::kBoth) const;

 private:
  std::shared_ptr<const Snapshot> newest_;  // Under ForkSafeMutex<Store>.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_STORE_H_
