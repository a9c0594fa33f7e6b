// Text graphs in many files, flat or nested. See docs/importing.md.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

// What a metadata file says, and where it is.
struct ShardLayout {
  static constexpr uint64_t kMaxShards = 1 << 20;
  static constexpr size_t kMaxLevels = 32;

  // From the metadata's path, or a flat layout's prefix.
  static absl::StatusOr<ShardLayout> Read(const Path& path);

  absl::Status Check() const;
  Path Shard(uint64_t index) const;

  Path metadata;
  uint64_t vertices = 0;
  uint64_t edges = 0;
  uint64_t shards = 0;
  std::vector<uint64_t> levels = {};  // Their sizes. Empty if it is flat.
};

// The usual name of the metadata that goes with a flat prefix.
inline Path MetadataOf(const Path& prefix) {
  return prefix.native() + ".metadata";
}

absl::Status ReadShards(const ShardLayout& layout, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDS_H_
