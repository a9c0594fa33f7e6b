#include "engine/formats/graph_io.h"

#include <string>
#include <system_error>

#include "engine/base/memory.h"
#include "engine/base/staged_write.h"
#include "engine/base/status.h"
#include "engine/formats/graph_file.h"

namespace aethergraph {
namespace {

absl::StatusOr<DirectoryContents> LoadBareFile(const Path& path,
                                               const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(const GraphFile file, ReadGraphFile(path, options));
  StoredGraph stored;
  AG_ASSIGN_OR_RETURN(stored.graph,
                      StaticGraph::Homogeneous({.out = file.csr}));
  stored.graph.Defer(file.rest_of_validation);
  if (file.weights) {
    AG_RETURN_IF_ERROR(stored.graph.SetAttribute(
        kEdges, std::string(kWeightAttribute),
        {DType::kFloat32, {file.csr.num_edges()}, *file.weights}));
  }
  return DirectoryContents{.stored = std::move(stored)};
}

absl::Status CheckFitsBareFile(const Schema& schema) {
  if (schema.node_types.size() != 1 || schema.edge_types.size() != 1) {
    return Invalid(
        "a .bin file holds one node type and one edge type: save to a "
        "directory");
  }
  const AttributeInfo weights = {
      std::string(kWeightAttribute), DType::kFloat32, {}};
  for (const TypeId type : schema.types()) {
    for (const AttributeInfo& attribute : schema[type].attributes) {
      if (type == kEdges && attribute == weights) continue;
      return Invalid(
          "a .bin file cannot hold the attribute ", Quote(attribute.name),
          ": save to a directory, which is any path not ending in .bin");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphFile> ToBareFile(const StaticGraph& graph) {
  AG_RETURN_IF_ERROR(CheckFitsBareFile(graph.schema()));
  AG_ASSIGN_OR_RETURN(const Csr* csr, graph.topology(0).Index(Direction::kOut));
  if (graph.schema()[kEdges].attributes.empty()) return GraphFile{.csr = *csr};
  AG_RETURN_IF_ERROR(csr->CheckEntries());
  AG_ASSIGN_OR_RETURN(const Buffer weights,
                      AllocateFor<float>(csr->num_edges()));
  const std::span<const float> by_id = graph.column(kEdges, 0).As<float>();
  for (uint64_t i = 0; i < csr->num_edges(); ++i) {
    weights.As<float>()[i] = by_id[csr->EdgeId(i)];
  }
  return GraphFile{*csr, weights};
}

}  // namespace

absl::StatusOr<DirectoryContents> LoadGraph(const Path& path,
                                            const ReadOptions& options) {
  if (IsBareFile(path)) return LoadBareFile(path, options);
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    return Invalid(path.native(),
                   " is neither a .bin file nor a data directory; `aethergraph "
                   "convert` makes one from an edge list");
  }
  return ReadDataDirectory(path, options);
}

absl::Status SaveGraph(const Path& path, const StoredGraph& stored,
                       Indexes indexes, FileSystem& files) {
  AG_RETURN_IF_ERROR(stored.graph.RunDeferredChecks());
  if (!IsBareFile(path)) {
    return WriteDataDirectory(files, path, stored, indexes);
  }
  AG_ASSIGN_OR_RETURN(const GraphFile file, ToBareFile(stored.graph));
  return WriteAtomically(files, path, [&](const Path& staged) {
    return WriteGraphFile(files, staged, file);
  });
}

}  // namespace aethergraph
