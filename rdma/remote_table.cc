#include "rdma/remote_table.h"

#include <algorithm>
#include <bit>

#include "engine/base/status.h"
#include "proto/wire.h"
#include "rdma/stage.h"

namespace aethergraph {

absl::StatusOr<RemoteTable> RemoteTable::From(const v1::RdmaTable& message) {
  constexpr uint64_t kFewestSegmentRows = 256;
  RemoteTable table;
  AG_ASSIGN_OR_RETURN(table.attribute_, wire::Decode(message.attribute()));
  AG_ASSIGN_OR_RETURN(const uint64_t row_bytes,
                      ByteSize(table.attribute_.dtype,
                               WithRows(1, table.attribute_.row_shape)));
  const auto damaged = [&] {
    return Corrupt("the advertisement of ", Quote(table.attribute_.name),
                   " is not valid");
  };
  if (row_bytes > INT32_MAX || message.rows() > kMaxNodes ||
      !std::has_single_bit(message.segment_rows()) ||
      message.segment_rows() < kFewestSegmentRows) {
    return damaged();
  }
  table.id_ = message.id();
  table.node_type_ = message.node_type();
  table.node_type_name_ = message.node_type_name();
  table.rows_ = message.rows();
  table.slot_bytes_ = SlotBytes(row_bytes);
  table.segment_bits_ = std::countr_zero(message.segment_rows());
  AG_ASSIGN_OR_RETURN(table.shard_, wire::Decode(message.shard()));
  for (const v1::RdmaRegion& region :
       table.shard_.whole() ? message.regions() : message.shard_regions()) {
    if (region.segment() > kMaxNodes >> table.segment_bits_) return damaged();
    table.regions_.resize(
        std::max<uint64_t>(table.regions_.size(), region.segment() + 1));
    table.regions_[region.segment()] = {{region.address(), region.key()},
                                        region.rows()};
  }
  return table;
}

}  // namespace aethergraph
