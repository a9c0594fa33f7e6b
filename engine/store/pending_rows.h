#ifndef AETHERGRAPH_ENGINE_STORE_PENDING_ROWS_H_
#define AETHERGRAPH_ENGINE_STORE_PENDING_ROWS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The rows of attributes as they will be once some admitted operations have
// been applied to a snapshot. Adding to a row needs them.
class PendingRows {
 public:
  explicit PendingRows(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Whether Note needs to hear of the operation.
  static bool Concerns(const Operation& operation);

  // Takes in the next operation. It follows neither the rows of new edges nor
  // what is repeated in a mirror.
  void Note(const Operation& operation);
  void Clear();

  // Copies the rows of nodes or public edge ids to `out`.
  absl::Status Read(TypeId type, const std::string& name,
                    std::span<const uint64_t> ids, std::span<std::byte> out);

 private:
  struct Column {
    // Where the rows come from that are not in `updated`. Without either of
    // these, they are zero.
    std::optional<size_t> in_snapshot = std::nullopt;
    Array replacement = {};
    std::unordered_map<uint64_t, const std::byte*> updated = {};
  };

  Column& ColumnOf(TypeId type, const std::string& name);

  const Snapshot& snapshot_;
  std::map<std::pair<TypeId, std::string>, Column> columns_;
  std::vector<Buffer> kept_;  // What `updated` points into.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_PENDING_ROWS_H_
