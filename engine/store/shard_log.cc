#include "engine/store/shard_log.h"

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/formats/log_file.h"
#include "engine/formats/shard_column.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/store/batch_coding.h"

namespace aethergraph {
namespace {

// The rows were read from a log, and no schema has checked them yet.
absl::StatusOr<bool> AreSharded(const Schema& schema, TypeId type,
                                const NamedArray& rows) {
  if (type.kind != Kind::kNode) return false;
  AG_RETURN_IF_ERROR(schema.Check(type));
  AG_RETURN_IF_ERROR(CheckDataSize(rows.values));
  return schema.IsSharded(
      type, {rows.name, rows.values.dtype, rows.values.row_shape()});
}

absl::StatusOr<Array> OwnRowsOf(const UpdateFeatures& update, Shard shard) {
  const std::span<const uint64_t> ids = update.ids.As<uint64_t>();
  const Array& all = update.rows.values;
  if (all.rows() != ids.size()) {
    return Corrupt("an update has ", all.rows(), " rows for ", ids.size(),
                   " ids");
  }
  std::vector<uint64_t> positions;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (shard.Owns(ids[i])) positions.push_back(i);
  }
  return GatherArray(all, positions);
}

// Each of these returns whether it has changed the operation.
struct OwnRowsKeeper {
  absl::StatusOr<bool> operator()(auto&) const { return false; }

  absl::StatusOr<bool> operator()(AddNodeType& add) const {
    // A schema that has the type already refuses it.
    schema.AddNodeType(add.name, 0).IgnoreError();
    return false;
  }
  absl::StatusOr<bool> operator()(UpdateFeatures& update) const {
    AG_ASSIGN_OR_RETURN(const bool sharded,
                        AreSharded(schema, update.type, update.rows));
    if (!sharded) return false;
    AG_ASSIGN_OR_RETURN(update.rows.values, OwnRowsOf(update, schema.shard));
    return true;
  }
  absl::StatusOr<bool> operator()(ReplaceAttribute& replace) const {
    AG_ASSIGN_OR_RETURN(const bool sharded,
                        AreSharded(schema, replace.type, replace.rows));
    if (!sharded) return false;
    Array& rows = replace.rows.values;
    AG_ASSIGN_OR_RETURN(rows, CopyOwnRows(rows, schema.shard, std::nullopt));
    return true;
  }

  Schema& schema;
};

}  // namespace

absl::StatusOr<bool> KeepOwnRows(std::span<WriteBatch> batches,
                                 Schema& schema) {
  bool any_changed = false;
  for (WriteBatch& batch : batches) {
    for (Operation& operation : batch.operations) {
      AG_ASSIGN_OR_RETURN(const bool changed,
                          std::visit(OwnRowsKeeper{schema}, operation));
      any_changed |= changed;
    }
  }
  return any_changed;
}

absl::StatusOr<Buffer> FrameForShard(const Buffer& frame, Schema& schema) {
  AG_ASSIGN_OR_RETURN(std::vector<WriteBatch> batches, DecodeFrame(frame));
  AG_ASSIGN_OR_RETURN(const bool changed, KeepOwnRows(batches, schema));
  if (!changed) return frame;
  const EncodedFrame encoded(PointersTo(batches));
  return JoinPieces(encoded.pieces());
}

}  // namespace aethergraph
