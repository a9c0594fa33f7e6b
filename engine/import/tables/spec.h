// Says which tables make a graph, and what their columns mean. docs/tables.md
// explains each member, under the name of its key.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SPEC_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SPEC_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/options.h"
#include "engine/import/tables/setting.h"

namespace aethergraph {

// The values of the key `ids`, by IdMode, and of `time_unit`, coarsest first.
inline constexpr std::string_view kIdModeNames[] = {"auto", "keep", "map",
                                                    "string"};
inline constexpr std::string_view kTimeUnitNames[] = {"s", "ms", "us", "ns"};

// A column, by its name or else by its position, counted from 1.
struct ColumnName {
  std::string name = {};
  size_t position = 0;
};
using ColumnNames = std::vector<ColumnName>;

struct AttributeSpec {
  enum class Kind : uint8_t {
    kByColumn,  // The column's type decides, or else its cells do.
    kNumber,    // Of `dtype`.
    kText,
    kDate,
    kTime,    // A date or an integer, which may not be missing.
    kWeight,  // A finite float32 that is not negative.
  };

  std::string name;
  std::string place;  // Where the description has it, for messages.
  ColumnNames columns = {};
  Kind kind = Kind::kByColumn;
  DType dtype = DType::kFloat32;
  std::string split = {};
  // Whether several values in a row are a vector, and not a list.
  std::optional<bool> vector = {};
  std::optional<double> missing = {};
};

// A file, a directory of parts, or an Arrow stream.
struct TableSource {
  Path file;  // For a stream, this is its name in messages.
  Setting::Stream stream = nullptr;
};

// What tables of nodes and tables of edges have in common.
struct TableSpec {
  std::string place;     // Where the description has it, for messages.
  std::string relation;  // For edges, unless a column has their relations.
  std::vector<TableSource> sources;
  std::vector<AttributeSpec> attributes;
  std::vector<std::string> nulls;

  // For a SQLite database, one of these is set.
  std::string table;
  std::string query;

  // These are for text files.
  bool as_edge_list = false;
  std::optional<bool> comments;  // This is only for an edge list.
  std::optional<bool> header;
  std::string separator;
  char decimal = 0;  // A point or a comma, or 0 if that is not known.
};

// What becomes of an edge that names a node which its node table lacks.
enum class UnknownIds : uint8_t { kError, kDrop, kAdd };

struct NodeSpec : TableSpec {
  std::string type;
  ColumnNames id;  // If this is empty, row i is node i.
  std::optional<IdMode> ids;
  std::optional<uint64_t> count;
  UnknownIds unknown_ids = UnknownIds::kError;
  Path features;
  Path labels;
};

struct EdgeSpec : TableSpec {
  std::string src_type;
  std::string dst_type;
  ColumnNames relation_column;
  ColumnNames src;
  ColumnNames dst;
  // The relation of the reverse type. An empty one stands for "rev_" and the
  // edges' own relation.
  std::optional<std::string> reverse;
};

struct GraphSpec {
  std::vector<NodeSpec> nodes;
  std::vector<EdgeSpec> edges;
  std::optional<int> time_digits;
  std::optional<DType> feature_dtype;
  std::optional<uint64_t> first_id;
  std::optional<std::string> id_column;
  std::optional<std::string> label_column;
  bool undirected = false;
  bool dedupe = false;
};

// Checks a description, and returns its meaning. `file` is the TOML file, to
// which paths are relative, or is empty if there is none.
absl::StatusOr<GraphSpec> ParseSpec(const Setting& root, const Path& file);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SPEC_H_
