// Turns the batches of a whole graph's log into those of a shard's log.
//
// Only two operations differ, and only for an attribute that is sharded. A
// ReplaceAttribute has just the shard's rows. An UpdateFeatures keeps all its
// ids, since every shard's journal names every change, but has rows only for
// those that the shard owns. So in shard 1/2, an update of the ids 4 5 7 has
// the rows of 5 and 7.

#ifndef AETHERGRAPH_ENGINE_STORE_SHARD_LOG_H_
#define AETHERGRAPH_ENGINE_STORE_SHARD_LOG_H_

#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/schema.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Leaves the batches with the rows of `schema.shard`, and returns whether that
// changed them. Only the schema's node types matter, so it may be that of any
// epoch from just before the batches on. It gains the node types that they add.
absl::StatusOr<bool> KeepOwnRows(std::span<WriteBatch> batches, Schema& schema);

// Does the same for an encoded frame.
absl::StatusOr<Buffer> FrameForShard(const Buffer& frame, Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_SHARD_LOG_H_
