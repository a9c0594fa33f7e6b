// What a caller says about an input. docs/importing.md explains each.

#ifndef AETHERGRAPH_ENGINE_IMPORT_OPTIONS_H_
#define AETHERGRAPH_ENGINE_IMPORT_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/graph/topology.h"
#include "engine/import/arrow_table.h"
#include "engine/import/dialect.h"
#include "engine/import/numbering.h"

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

#endif  // AETHERGRAPH_ENGINE_IMPORT_OPTIONS_H_
