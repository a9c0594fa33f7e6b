// Reads a graph that is split into many text files, called shards, which a
// metadata file describes. In a flat layout the shards lie beside the metadata
// as PREFIX.0, PREFIX.1 and so on. In a nested layout they lie in levels of
// numbered directories. See docs/importing.md. They have nothing to do with the
// daemons of engine/graph/shard.h.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

// The path and contents of a metadata file.
struct ShardedTextLayout {
  static constexpr uint64_t kMaxFiles = 1 << 20;
  static constexpr size_t kMaxLevels = 32;

  // Reads the metadata. `path` is its path, or the prefix of a flat layout.
  static absl::StatusOr<ShardedTextLayout> Read(const Path& path);

  // Checks the limits above, and that the levels have room for every shard.
  absl::Status Check() const;
  // Returns the path of a shard. For example, with levels {2, 3}, shard 4 is
  // "1/1" in the metadata's directory.
  Path FileOf(uint64_t index) const;

  Path metadata;
  uint64_t vertices = 0;
  uint64_t edges = 0;
  uint64_t shards = 0;
  // The number of entries in a directory at each level, outermost first. Empty
  // for a flat layout.
  std::vector<uint64_t> levels = {};
};

// Returns the usual path of the metadata for a flat layout's prefix.
inline Path MetadataOf(const Path& prefix) {
  return prefix.native() + ".metadata";
}

absl::Status ReadShardedText(const ShardedTextLayout& layout,
                             GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_H_
