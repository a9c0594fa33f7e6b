// The MANIFEST of a data directory: its schema, and which files hold it. See
// docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_
#define AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/formats/coding.h"
#include "engine/graph/schema.h"

namespace aethergraph {

// What a write with an idempotency key returned, kept to answer a retry.
struct Receipt {
  std::string key;
  uint64_t epoch = 0;
  std::vector<uint64_t> first_nodes;  // For each AddNodes, its first id.
};

// How far each stream of events has been applied, by a name that its reader
// chose.
using Cursors = std::map<std::string, uint64_t>;

struct Manifest {
  struct Column {
    std::string file;       // Empty for none.
    uint32_t checksum = 0;  // CRC32C of the data.
  };

  struct Index {
    std::string file;  // Empty if this direction is not stored.
    Column edge_ids;
  };

  struct Edges {
    bool symmetric = false;  // `out` serves both directions.
    Index in;
    Index out;
    Column public_ids;
  };

  // The arrays of an IdMap. Empty ones have no file.
  struct Ids {
    Column ids;
    Column ends;
    Column order;
  };

  uint64_t generation = 0;  // Rises with each manifest of a directory.
  uint64_t epoch = 0;
  uint64_t first_log = 0;  // Logs from this number on hold the later epochs.
  Schema schema;
  std::vector<Edges> edges;                       // By edge type.
  std::map<TypeId, std::vector<Column>> columns;  // In the schema's order.
  std::map<uint32_t, Ids> id_maps;                // By node type.
  std::vector<Receipt> receipts;                  // Oldest first.
  Cursors cursors;

  std::vector<std::string> files() const;
};

Encoder EncodeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> DecodeManifest(const Buffer& bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_MANIFEST_H_
