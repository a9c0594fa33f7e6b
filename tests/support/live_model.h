// A live graph in the plainest form, and random writes to try on both.

#ifndef AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_
#define AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "engine/base/random.h"
#include "engine/formats/data_directory.h"
#include "engine/graph/delta.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// One node type with the int64 attributes `x` and, once added, `late`. Edge
// type 0 is of the given kind; a bare type 1 may be added.
class LiveModel {
 public:
  LiveModel(EntryKind kind, uint64_t seed);

  // The graph that the model starts as.
  const StoredGraph& base() const { return base_; }

  // A batch that is valid now. The model changes as it should.
  WriteBatch NextBatch();

  // Equal if the snapshot is right: counts, both indexes, ids and attributes.
  std::string Show() const;
  static std::string Show(const Snapshot& snapshot);

 private:
  struct Edge {
    uint32_t type;
    int64_t src;
    int64_t dst;
    uint64_t id;
    int64_t value;  // Its time or its cost.
  };

  Operation NextOperation();
  Operation NextInsert(uint32_t type);
  Operation NextDelete(uint32_t type);
  Operation NextUpdate();
  int64_t NextNode();
  const char* ValueName() const {
    return kind_ == EntryKind::kTimed ? "time" : "cost";
  }

  EntryKind kind_;
  Random random_;
  StoredGraph base_;
  uint64_t epoch_ = 0;
  uint64_t next_id_ = 0;
  uint32_t edge_types_ = 1;
  std::vector<std::vector<int64_t>> columns_;
  std::vector<Edge> edges_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_
