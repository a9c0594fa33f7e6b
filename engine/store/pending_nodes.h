#ifndef AETHERGRAPH_ENGINE_STORE_PENDING_NODES_H_
#define AETHERGRAPH_ENGINE_STORE_PENDING_NODES_H_

#include <cstdint>
#include <map>
#include <memory_resource>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The deleted nodes and the external ids as they will be once some admitted
// operations have been applied to a snapshot. `schema` is always the schema
// after those operations.
class PendingNodes {
 public:
  explicit PendingNodes(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Takes in the operation that was just admitted. An AddIdMap must add a map,
  // and a DeleteNodes must name no deleted node.
  void Note(const Operation& operation, const Schema& schema);
  // Takes back the last operation that was noted.
  void Forget(const Operation& operation);

  bool HasDeleted(uint32_t node_type) const;
  bool IsDeleted(uint32_t node_type, uint64_t node) const;

  // Returns the node of each id, which must be in stored form, or -1.
  absl::StatusOr<Array> Find(uint32_t node_type, const External& ids,
                             const Schema& schema) const;

 private:
  // The writer goes on after std::bad_alloc, which Abseil's hash tables do not
  // survive.
  struct Changes {
    std::pmr::monotonic_buffer_resource memory;  // For `added`.
    // The nodes that have had each added id. Only the last may still exist.
    std::pmr::unordered_map<std::string_view, absl::InlinedVector<NodeId, 1>>
        added{&memory};
    std::vector<External> lists;  // They hold the keys of `added`.
    std::unordered_set<uint64_t> deleted;
    // The number of nodes that the type had when it gained its id map.
    uint64_t count_when_mapped = 0;
  };

  const NodeDirectory& Stored(uint32_t node_type) const;

  const Snapshot& snapshot_;
  std::map<uint32_t, Changes> changes_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_PENDING_NODES_H_
