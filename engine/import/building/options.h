// What a caller says about an input. docs/importing.md explains each.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_

#include <cstdint>
#include <functional>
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

enum class Format : uint8_t {
  kAuto,
  kEdges,
  kAdjacency,
  kMtx,
  kSharded,
  kNested,
  kOgb,
  kParquet
};

// A line is one edge, or a node and all its neighbors.
enum class LineFormat : uint8_t { kEdges, kAdjacency };

// Opens a Parquet file as a stream of record batches, and returns its number of
// rows, or zero if that is unknown. The caller supplies it, from pyarrow or
// from arrow::ExportRecordBatchReader, so that we link no second copy of Arrow.
using OpenParquet =
    std::function<absl::StatusOr<uint64_t>(const Path&, ArrowArrayStream*)>;

struct NodeFile {
  Path path;
  std::string node_type = {};  // May be empty if there is only one.
};

struct ImportOptions {
  Format format = Format::kAuto;
  LineFormat lines = LineFormat::kEdges;

  // Only for lists and Parquet, which do not describe themselves.
  std::optional<std::string> columns = {};  // See Columns::FromList.
  Header header = Header::kAuto;
  IdMode ids = IdMode::kAuto;
  std::optional<uint64_t> num_nodes = {};
  std::optional<int> time_digits = {};  // See TimeColumn.

  bool undirected = false;
  bool dedupe = false;
  Indexes indexes = Indexes::kBoth;

  std::vector<NodeFile> features = {};      // These become `x`,
  std::vector<NodeFile> labels = {};        // and these `y`.
  std::optional<DType> feature_dtype = {};  // float32, float16 or bfloat16.

  OpenParquet open_parquet = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_OPTIONS_H_
