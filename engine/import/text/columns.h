// Works out what the columns of an edge list hold, from their names or from the
// --columns option.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/import/text/fields.h"

namespace aethergraph {

// Returns a column's name in lower case, without punctuation or spaces. For
// example, "Source_ID" becomes "sourceid".
std::string NormalizeName(std::string_view name);
// Whether the normalized `name` is one of the space-separated `names`.
bool IsNamed(std::string_view name, std::string_view names);

// Whether a column of this name probably holds node ids, as "user" and
// "paper_id" do.
bool IsNodeColumnName(std::string_view name);
// Whether this is a name that pandas or R give to their leading column of row
// numbers: "", "index" or "Unnamed: 0".
bool IsRowNumberColumnName(std::string_view name);

// A column's name in the typed headers of Neo4j and Neptune, such as
// "weight:float" or ":START_ID(Person)". Any other name has only `name`.
struct TypedName {
  explicit TypedName(std::string_view text);

  std::string_view name;
  std::string type;           // Normalized, as in "startid".
  std::string_view id_space;  // The node type that the ids belong to.
};

// Whether the names of an edge's two ends suggest two kinds of node, as
// "userId" and "movieId" do, and "user_a" and "user_b" do not.
bool NameDifferentKinds(std::string_view src, std::string_view dst);

// The positions, counted from 0, of the fields in a row of an edge list.
struct Columns {
  // Parses the --columns option. It either lists the fields in order, as in
  // "src:user,-,dst:item,weight", where "-" skips a field, or picks them from
  // the header's `names`, as in "src=buyer,dst=product:item". A node type may
  // follow a colon.
  static absl::StatusOr<Columns> FromList(std::string_view list,
                                          std::span<const std::string> names);

  // Finds the columns by their usual names, such as "source" and "target".
  // Unless both ends are named so, they are the first two columns that are not
  // row numbers, weights, times or relations.
  static absl::StatusOr<Columns> FromHeader(std::span<const std::string> names);
  // Whether a line with these fields is recognizably an edge list's header.
  static bool IsHeader(const Fields& names);

  // The number of fields that a row must have.
  size_t width() const;
  // Whether field `i` is used.
  bool Reads(size_t i) const {
    return i == src || i == dst || i == weight || i == time || i == relation;
  }

  size_t src = 0;
  size_t dst = 1;
  std::optional<size_t> weight = {};
  std::optional<size_t> time = {};
  std::optional<size_t> relation = {};
  // The names of the node types. An empty name means the default type.
  std::string src_type = {};
  std::string dst_type = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_
