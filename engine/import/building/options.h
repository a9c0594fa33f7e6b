// The options of an import. docs/importing.md explains each.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/topology.h"
#include "engine/import/building/numbering.h"
#include "engine/import/text/dialect.h"
#include "engine/os/file_system.h"

struct ArrowArrayStream;

namespace aethergraph {

struct GraphSpec;  // See tables/spec.h.

enum class Format : uint8_t {
  kAuto,
  kEdges,
  kAdjacency,
  kMtx,
  kSharded,
  kNested,
  kOgb,
  kParquet,
  kTables,
  kSqlite
};

// Whether a line holds one edge, or a node and all its neighbors.
enum class LineFormat : uint8_t { kEdges, kAdjacency };

// Opens a Parquet file as a stream of record batches, and returns its number of
// rows, or zero if that is unknown. The caller supplies it, from pyarrow or
// from arrow::ExportRecordBatchReader, so that we link no second copy of Arrow.
using OpenParquet =
    std::function<absl::StatusOr<uint64_t>(const Path&, ArrowArrayStream*)>;

// A file of features or labels for one node type.
struct NodeFile {
  Path path;
  // May be empty if the graph has only one node type.
  std::string node_type = {};
};

struct ImportOptions {
  Format format = Format::kAuto;
  LineFormat lines = LineFormat::kEdges;

  // These options are for edge lists, adjacency lists and Parquet files, which
  // do not describe themselves. Columns::FromList has the syntax of `columns`.
  std::optional<std::string> columns = {};
  Header header = Header::kAuto;
  IdMode ids = IdMode::kAuto;
  std::optional<uint64_t> num_nodes = {};
  std::optional<int> time_digits = {};  // The unit for dates; see TimeColumn.

  bool undirected = false;  // Adds the reverse of each edge.
  // Drops edges that repeat an earlier one's ends and time.
  bool dedupe = false;
  Indexes indexes = Indexes::kBoth;

  std::vector<NodeFile> features = {};  // These become the attribute `x`.
  std::vector<NodeFile> labels = {};    // These become the attribute `y`.
  // float32, float16 or bfloat16; or q8, which leaves edges' features as they
  // are.
  std::optional<DType> feature_dtype = {};

  OpenParquet open_parquet = nullptr;

  // How text is written; see DialectHints.
  std::string separator = {};
  std::optional<bool> comments = {};
  // The id that the input gives node 0. If it is set, ids are never mapped.
  std::optional<uint64_t> first_id = {};
  // Columns in the tables of features and labels; see RowLayout::Choices.
  std::optional<std::string> id_column = {};
  std::optional<std::string> label_column = {};

  // If this is set, its tables are read, and the input's path is not.
  std::shared_ptr<const GraphSpec> tables = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_
