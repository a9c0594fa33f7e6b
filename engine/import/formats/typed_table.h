// A table whose columns may have types of their own, as those of Arrow do.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_TYPED_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_TYPED_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/base/status.h"
#include "engine/import/text/table.h"
#include "engine/memory/array.h"

namespace aethergraph {

struct ColumnType {
  enum class Kind : uint8_t {
    kUnparsed,  // Text from a text file, which may spell a number or a date.
    kByCell,    // Each cell has its own type, as in SQLite.
    kNumber,    // Of `dtype`.
    kText,
    kDate,
    kUnreadable,
  };
  enum class Nesting : uint8_t { kNone, kList, kFixedList };

  // Returns the error for a column of this type that cannot serve.
  absl::Status Refuse(std::string_view column) const {
    return Invalid("column ", Quote(column), " has the type ", name,
                   ", which cannot be read here; cast it first");
  }

  Kind kind = Kind::kUnparsed;  // For a list, this describes its items.
  DType dtype = DType::kFloat32;
  Nesting nesting = Nesting::kNone;
  std::string name = {};  // What messages call an unreadable type.
};

// How a column will be used, which lets a table save work.
enum class ColumnUse : uint8_t {
  kNone,  // Its cells may be left missing.
  kKey,   // It holds ids, so the spaces around them mean nothing.
  kValue,
};

// The members are set when the table is opened, and `uses` before Next is first
// called. A row has a cell for each column, and then the contents of its lists.
// The cell of a list gives their position; see ItemsOf.
class TypedTable : public Table {
 public:
  // Returns the items of the list in `column`, or none if it is missing.
  static Cells ItemsOf(Cells row, size_t column) {
    const auto* at = std::get_if<int64_t>(&row[column]);
    if (at == nullptr) return {};
    return row.subspan(*at + 1, *std::get_if<int64_t>(&row[*at]));
  }

  std::vector<ColumnType> types;  // One for each column.
  std::vector<ColumnUse> uses;    // Likewise.
  // Whether semicolons separate its fields, as where commas are decimal.
  bool has_semicolons = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_TYPED_TABLE_H_
