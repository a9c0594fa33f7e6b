#ifndef AETHERGRAPH_RDMA_REMOTE_TABLE_H_
#define AETHERGRAPH_RDMA_REMOTE_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "proto/graph.pb.h"
#include "rdma/read_queue.h"

namespace aethergraph {

// A client's map of where one attribute's slots are in the daemon's memory, as
// the daemon advertised them. Immutable.
class RemoteTable {
 public:
  // Validates and decodes one table of an advertisement.
  static absl::StatusOr<RemoteTable> From(const v1::RdmaTable& message);

  // Changes when the attribute is replaced. It is 0 from a daemon of the first
  // release.
  uint64_t id() const { return id_; }
  uint32_t node_type() const { return node_type_; }
  const std::string& node_type_name() const { return node_type_name_; }
  const AttributeInfo& attribute() const { return attribute_; }
  // The number of nodes, of which a shard's table has only a part.
  uint64_t rows() const { return rows_; }

  // Whether the node's slot is in registered memory, so that RDMA can read it.
  bool Covers(uint64_t id) const {
    const uint64_t row = RowOf(id);
    const uint64_t segment = row >> segment_bits_;
    return id < rows_ && shard_.IdOf(row) == id && segment < regions_.size() &&
           IndexInSegment(row) < regions_[segment].rows;
  }

  // The location of the node's slot. Covers(id) must be true.
  RemoteSlot SlotOf(uint64_t id) const {
    const uint64_t row = RowOf(id);
    const RemoteSlot& first = regions_[row >> segment_bits_].first;
    return {first.address + IndexInSegment(row) * slot_bytes_, first.key};
  }

 private:
  // The registered slots of one segment of the table.
  struct Region {
    RemoteSlot first = {};
    uint64_t rows = 0;
  };

  // A whole table is spared the division.
  uint64_t RowOf(uint64_t id) const {
    return shard_.whole() ? id : shard_.RowOf(id);
  }
  uint64_t IndexInSegment(uint64_t row) const {
    return row & ((uint64_t{1} << segment_bits_) - 1);
  }

  uint64_t id_ = 0;
  uint32_t node_type_ = 0;
  std::string node_type_name_;
  AttributeInfo attribute_;
  uint64_t rows_ = 0;
  Shard shard_;
  uint64_t slot_bytes_ = 0;
  int segment_bits_ = 0;
  std::vector<Region> regions_;  // Indexed by segment.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_REMOTE_TABLE_H_
