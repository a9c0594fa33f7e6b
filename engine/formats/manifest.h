// The MANIFEST file of a data directory, which records the graph's schema and
// names the files that hold its data. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_
#define AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/formats/coding.h"
#include "engine/graph/schema.h"

namespace aethergraph {

// The result of a write that had an idempotency key. It is kept so that a retry
// gets the same answer without being applied again.
struct Receipt {
  std::string key;
  uint64_t epoch = 0;
  // The id of the first new node of each AddNodes operation in the write.
  std::vector<uint64_t> first_nodes;
};

// The position up to which each stream of events has been applied. The key is a
// name that the stream's consumer chose, such as "kafka/TOPIC/PARTITION".
using Cursors = std::map<std::string, uint64_t>;

inline constexpr size_t kMaxTags = 1024;

struct Manifest {
  // A reference to a column file.
  struct Column {
    std::string file;       // Empty if there is no such column.
    uint32_t checksum = 0;  // CRC32C of the data.
  };

  // The files of one direction of an edge type.
  struct Index {
    std::string file;  // Empty if this direction is not stored.
    Column edge_ids;
  };

  // The files of one edge type, apart from its attributes.
  struct Edges {
    bool symmetric = false;  // `out` serves both directions.
    Index in;
    Index out;
    Column public_ids;  // Holds PublicEdgeIds::moved.
  };

  // The files of an IdMap's arrays. An empty `ends` or `order` has no file.
  struct Ids {
    Column ids;
    Column ends;
    Column order;
  };

  // An epoch that is kept under a name. It consists of a generation, and the
  // logs from `base->first_log` up to but not including `end_log`.
  struct Tag {
    uint64_t epoch = 0;
    uint64_t end_log = 0;
    std::shared_ptr<const Manifest> base;  // It has no receipts and no tags.
  };

  uint64_t generation = 0;  // Increases each time the manifest is replaced.
  uint64_t epoch = 0;       // The epoch of the graph in these files.
  uint64_t first_log = 0;   // The number of the first log to replay.
  Schema schema;
  std::vector<Edges> edges;  // Indexed by edge type.
  // Each type's attributes, in the schema's order.
  std::map<TypeId, std::vector<Column>> columns;
  std::map<uint32_t, Ids> id_maps;  // Keyed by node type.
  // The bitmap of each node type that has deleted nodes.
  std::map<uint32_t, Column> deleted_nodes;
  std::vector<Receipt> receipts;  // Oldest first.
  Cursors cursors;
  std::map<std::string, Tag> tags = {};
  // A log of the epochs between `epoch` and those of `first_log`, if there are
  // any. Its checksum covers the whole file.
  Column changes = {};

  // Returns the names of all the files but the numbered logs, those of the tags
  // included, in ascending order.
  std::vector<std::string> files() const;
  // Whether the newest epoch or a tag needs the log with this number.
  bool NeedsLog(uint64_t number) const;
  // Returns a copy of this generation's part of the manifest, for a tag.
  std::shared_ptr<const Manifest> AsBaseOfTag() const;
};

Encoder EncodeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> DecodeManifest(const Buffer& bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_
