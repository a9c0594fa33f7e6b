#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLE_ROWS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/tables/attribute_column.h"
#include "engine/import/tables/keys.h"
#include "engine/import/tables/sources.h"

namespace aethergraph {

// The rows of all the tables of one node type or edge type, as flat arrays.
class TableRows {
 public:
  // The rows that came from one block.
  struct Piece {
    uint64_t rows = 0;
    // For each key, a NodeId for each row. These are tokens until the type is
    // numbered, unless the key has an index. Then they may be kUnknown.
    std::vector<Buffer> nodes = {};
    bool has_unknown = false;
    Buffer row_numbers =
        {};                 // For a node table with ids, a uint64 for each row.
    Buffer relations = {};  // A uint32 entry of `relations()` for each row.
  };

  TableRows(Kind kind, const TableSpec& first, GraphBuilder& builder);

  // Reads the tables of `spec`, which must have the attributes of the first.
  absl::Status Read(const TableSpec& spec, std::span<const KeyColumns> keys,
                    const ColumnNames& relation, Sources& sources);

  // No Read may be running when these are used.
  std::map<RowPosition, Piece>& pieces() { return pieces_; }
  std::vector<AttributeColumn>& columns() { return columns_; }
  Dictionary::Entries relations() const { return relations_.entries(); }
  uint64_t rows() const { return rows_; }
  // Names a row for a message.
  std::string Place(RowPosition row) const {
    return tables_[row.table].Place(row.row);
  }

 private:
  struct Layout;
  class BlockReader;

  absl::StatusOr<Layout> LayOut(const TableSpec& spec,
                                std::span<const KeyColumns> keys,
                                const ColumnNames& relation, TypedTable& table);

  const Kind kind_;
  GraphBuilder& builder_;
  std::vector<TableInfo> tables_;
  Dictionary relations_;
  // While Read runs, its threads hold this to add to the members below.
  Mutex mutex_;
  std::vector<AttributeColumn> columns_;
  std::map<RowPosition, Piece> pieces_;
  uint64_t rows_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLE_ROWS_H_
