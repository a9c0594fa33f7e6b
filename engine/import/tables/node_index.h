#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_NODE_INDEX_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_NODE_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/building/numbering.h"

namespace aethergraph {

// Finds nodes by their ids, for a type whose node table has given them all.
// Unlike a Numbering it never changes, so threads use it without a lock, and an
// unknown id is found out while its line is still known.
class NodeIndex {
 public:
  static constexpr NodeId kUnknown = Dictionary::kAbsent;
  class Lookups;

  // If the nodes have no map, their ids count from `first_id`.
  static absl::StatusOr<std::unique_ptr<NodeIndex>> Create(
      const NumberedNodes& nodes, uint64_t first_id, Job& job);

 private:
  // Integer ids that lie close together are found by position: the id
  // `lowest_ + i`, for i below `span_`, is node `table_[i]`, or node i if there
  // is no table.
  Integer lowest_ = 0;
  uint64_t span_ = 0;
  Buffer table_;
  // Other ids are entries of a dictionary, whose numbers are the nodes.
  bool by_dictionary_ = false;
  bool is_text_ = false;
  Dictionary dictionary_;
};

// Looks up the ids in one column of one block, on one thread.
class NodeIndex::Lookups {
 public:
  struct Found {
    std::vector<NodeId> nodes;
    uint64_t unknown = 0;       // How many of `nodes` are kUnknown.
    size_t first_unknown = 0;   // The position of the first of those.
    std::string first_id = {};  // Its id.
  };

  explicit Lookups(const NodeIndex& index) : index_(index) {}

  void Add(const Cell& cell) {
    const auto* text = std::get_if<std::string_view>(&cell);
    if (text != nullptr && index_.is_text_) {
      texts_.Add(*text);
    } else {
      AddOther(cell);
    }
  }

  Found Finish() &&;

 private:
  void AddOther(const Cell& cell);

  const NodeIndex& index_;
  Texts texts_;
  Found found_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_NODE_INDEX_H_
