// Takes a shard's rows out of a column that has the rows of all nodes. If that
// is a mapped file, only a few megabytes of it are in memory at a time.

#ifndef AETHERGRAPH_ENGINE_FORMATS_SHARD_COLUMN_H_
#define AETHERGRAPH_ENGINE_FORMATS_SHARD_COLUMN_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/shard.h"
#include "engine/memory/array.h"
#include "engine/os/page_trail.h"

namespace aethergraph {

// Returns the shape of the array of the shard's rows.
absl::StatusOr<Shape> ShapeOfOwnRows(const Array& column, Shard shard);

// Passes the data of that array to `sink`, in small pieces. If it is given the
// CRC32C of the whole column, it verifies that in the same pass, so that damage
// never gets a fresh checksum.
absl::Status StreamOwnRows(const Array& column, Shard shard,
                           std::optional<uint32_t> checksum, PieceSink sink);

// Does the same into a new array.
absl::StatusOr<Array> CopyOwnRows(const Array& column, Shard shard,
                                  std::optional<uint32_t> checksum);

// Returns a reader of the shard's rows of a dense column, which it keeps.
std::shared_ptr<const RowReader> OwnRowReader(Array column, Shard shard);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_SHARD_COLUMN_H_
