#ifndef AETHERGRAPH_ENGINE_STORE_EDGE_EDITOR_H_
#define AETHERGRAPH_ENGINE_STORE_EDGE_EDITOR_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/delta_writer.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Changes the edges of one type in a Draft, in each direction that is indexed.
// It keeps the type's count and the journal up to date.
class EdgeEditor {
 public:
  using Ids = std::span<const int64_t>;

  // A list of edges, each with the same index in all four vectors.
  struct Edges {
    void Add(NodeId from, NodeId to, uint64_t id = kNoEdgeId,
             int64_t time = 0) {
      src.push_back(from);
      dst.push_back(to);
      ids.push_back(id);
      times.push_back(time);
    }

    std::vector<int64_t> src;
    std::vector<int64_t> dst;
    std::vector<uint64_t> ids;
    std::vector<int64_t> times;
  };

  EdgeEditor(Snapshot& state, uint32_t edge_type)
      : state_(state),
        type_(edge_type),
        info_(state.schema_.edge_types[edge_type]),
        live_(state.edges_[edge_type]) {}

  // See DeltaWriter::Insert.
  absl::Status Insert(Ids src, Ids dst, uint64_t first_id, Ids times);
  absl::Status DeletePairs(Ids src, Ids dst);
  absl::Status DeleteBefore(int64_t time);
  // Deletes the edges with these public ids, and their copies in the mirror.
  absl::Status DeleteById(Ids ids);
  // Deletes the edges that start or end at `nodes`, which ascend.
  absl::Status DeleteAround(uint32_t node_type,
                            std::span<const uint64_t> nodes);

  // Call it once the type has gained its first attribute or its times. Edges
  // without ids get some.
  absl::Status AdaptToAttributes();

 private:
  // Returns the first direction that is indexed.
  Direction primary() const {
    return state_.HasIndex(type_, Direction::kIn) ? Direction::kIn
                                                  : Direction::kOut;
  }

  // Calls `change(writer, direction)` for each direction, the primary one
  // first. The edges that this changes, which are the same in both, are added
  // to the count with `sign`, and appended to `changed` unless that is null.
  //
  // If the two calls are independent, `edges` may say how many edges each
  // takes. With enough of them, the calls run at once.
  absl::Status Change(int sign, size_t edges, const auto& change,
                      Edges* changed = nullptr);
  // Deletes one edge for each of `edges`, and returns those that it deleted.
  // See DeltaWriter::DeleteOne.
  absl::StatusOr<Edges> DeleteOneEach(const Edges& edges);

  Snapshot& state_;
  const uint32_t type_;
  EdgeTypeInfo& info_;
  Snapshot::LiveEdges& live_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_EDGE_EDITOR_H_
