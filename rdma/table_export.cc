#include "rdma/table_export.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/base/status.h"
#include "engine/features/row_checksum.h"
#include "proto/wire.h"

namespace aethergraph {

absl::Status TableExport::Advertise(const Snapshot& snapshot,
                                    v1::RdmaTables& tables) {
  const MutexLock lock(mutex_);
  absl::Status status;
  const std::vector<TypeInfo>& types = snapshot.schema().node_types;
  std::vector<std::pair<ColumnId, Exported*>> columns;
  for (uint32_t type = 0; type < types.size(); ++type) {
    for (size_t i = 0; i < types[type].attributes.size(); ++i) {
      const ColumnId column = {{Kind::kNode, type}, i};
      std::shared_ptr<const FeatureTable> table =
          snapshot.ResidentTable(column);
      if (table == nullptr) continue;
      Exported& exported = exported_[table.get()];
      if (exported.id == 0) exported.id = ++last_id_;
      exported.table = std::move(table);
      exported.last_epoch = std::max(exported.last_epoch, snapshot.epoch());
      columns.emplace_back(column, &exported);
    }
  }
  // Old tables go first, so that new ones can lock the memory that they did.
  std::erase_if(exported_, [&](const auto& entry) {
    return entry.second.last_epoch < snapshot.epoch();
  });
  for (const auto& [column, exported] : columns) {
    const TypeInfo& type = types[column.type.index];
    const AttributeInfo& attribute = type.attributes[column.attribute];
    const Shard shard = snapshot.schema().ShardOf(column);
    status.Update(At("attribute " + Quote(attribute.name),
                     RegisterRows(*exported, shard.RowsFor(type.count),
                                  attribute.row_bytes())));
    v1::RdmaTable& listed = *tables.add_tables();
    listed.set_id(exported->id);
    listed.set_node_type(column.type.index);
    listed.set_node_type_name(type.name);
    *listed.mutable_attribute() = wire::Encode(attribute);
    listed.set_rows(type.count);
    listed.set_segment_rows(exported->table->segment_rows());
    if (!shard.whole()) *listed.mutable_shard() = wire::Encode(shard);
    for (const auto& [segment, region] : exported->regions) {
      *(shard.whole() ? listed.add_regions() : listed.add_shard_regions()) =
          region;
    }
  }
  return status;
}

absl::Status TableExport::RegisterRows(Exported& exported, uint64_t rows,
                                       size_t row_bytes) {
  const uint64_t segment_rows = exported.table->segment_rows();
  for (uint64_t segment = 0; segment * segment_rows < rows; ++segment) {
    const std::span<uint64_t> slots = exported.table->SegmentSlots(segment);
    if (slots.empty()) continue;
    const uint64_t wanted =
        std::bit_ceil(std::min(segment_rows, rows - segment * segment_rows));
    const auto known = exported.regions.find(segment);
    if (known != exported.regions.end() && known->second.rows() >= wanted) {
      continue;
    }
    const auto memory =
        std::as_writable_bytes(slots.first(wanted * SlotWords(row_bytes)));
    AG_ASSIGN_OR_RETURN(Device::Registration registration,
                        device_.Register(memory, Device::Access::kRemoteRead));
    v1::RdmaRegion& region = exported.regions[segment];
    region.set_segment(segment);
    region.set_rows(wanted);
    region.set_address(reinterpret_cast<uintptr_t>(memory.data()));
    region.set_key(registration.remote_key);
    exported.registrations.push_back(std::move(registration));
    exported.registered_bytes += memory.size();
  }
  return absl::OkStatus();
}

uint64_t TableExport::registered_bytes() {
  const MutexLock lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [table, exported] : exported_) {
    bytes += exported.registered_bytes;
  }
  return bytes;
}

}  // namespace aethergraph
