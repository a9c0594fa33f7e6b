// Turns the ids in the rows of a table into nodes.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_KEYS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_KEYS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/tables/node_index.h"
#include "engine/import/tables/spec.h"

namespace aethergraph {

// The columns that name a node in each row: `id`, `src` or `dst`.
struct KeyColumns {
  const char* key;  // One of those three words.
  const ColumnNames& columns;
  Numbering::Role role;
  uint32_t type;
  const NodeSpec& nodes;
  // This is set if the type's own table has given all of its ids.
  const NodeIndex* index = nullptr;
};

// Rows that were left out for one reason.
struct LeftOut {
  void Add(const LeftOut& other) {
    rows += other.rows;
    first.Offer(other.first);
  }

  uint64_t rows = 0;
  Earliest<std::string> first;  // The place of the first, and the reason.
};

// Reads one key in the rows of one block, on one thread.
class KeyReader {
 public:
  // `positions` are those of the key's columns in the table.
  KeyReader(const KeyColumns& key, std::span<const size_t> positions,
            const ScannedBlock& scanned, GraphBuilder& builder);

  // Whether the row lacks the key, or a part of it.
  bool IsNull(Cells row) const {
    return std::ranges::any_of(positions_, [&](size_t i) {
      const auto* text = std::get_if<std::string_view>(&row[i]);
      // Most ids are told from a missing value without a call.
      const bool is_plain =
          text != nullptr ? !text->empty() && absl::ascii_isalnum((*text)[0])
                          : std::holds_alternative<int64_t>(row[i]);
      return !is_plain && IsMissing(row[i]);
    });
  }

  absl::Status Add(Cells row, uint64_t number) {
    const Cell& cell = row[positions_[0]];
    if (positions_.size() > 1 || std::holds_alternative<double>(cell)) {
      return AddId(IdOf(row), number);
    }
    return AddId(cell, number);
  }

  // Returns a NodeId for each row that was added, whose numbers are given. An
  // id that the key's index lacks is an error, unless such rows are to be
  // dropped: then its node is kUnknown, and it counts in `unknown`.
  absl::StatusOr<Buffer> Finish(std::span<const uint64_t> row_numbers,
                                LeftOut& unknown) &&;

 private:
  // Returns the id, which is valid until the next call.
  Cell IdOf(Cells row);

  absl::Status AddId(const Cell& id, uint64_t number) {
    if (!lookups_) return tokens_.Add(id, number);
    lookups_->Add(id);
    return absl::OkStatus();
  }

  const KeyColumns& key_;
  const std::span<const size_t> positions_;
  const ScannedBlock& scanned_;
  GraphBuilder& builder_;
  Numbering::Tokens tokens_;  // This is used unless there are `lookups_`.
  std::optional<NodeIndex::Lookups> lookups_;
  std::string joined_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_KEYS_H_
