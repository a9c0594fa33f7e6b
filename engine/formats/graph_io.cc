#include "engine/formats/graph_io.h"

#include <string>
#include <system_error>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/formats/graph_file.h"
#include "engine/formats/hetero_file.h"
#include "engine/memory/memory.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

bool HasDefaultTypes(const Schema& schema) {
  return schema.node_types.size() == 1 && schema.edge_types.size() == 1 &&
         schema[kNodes].name == kDefaultNodeType &&
         schema[kEdges].name == kDefaultRelation;
}

// Reads an AETH or an AETHHETG file. An AETH file becomes a HeteroFile with the
// default node type and edge type.
absl::StatusOr<HeteroFile> ReadBareFile(const Path& path,
                                        const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  if (Decoder(bytes).StartsWith(kHeteroMagic)) {
    return ReadHeteroFile(path, options);
  }
  HeteroFile file;
  AG_ASSIGN_OR_RETURN(file.edges.emplace_back(), ReadGraphFile(path, options));
  AG_RETURN_IF_ERROR(
      file.schema.AddNodeType(kDefaultNodeType, file.edges[0].csr.num_rows()));
  AG_RETURN_IF_ERROR(file.schema.AddEdgeType(0, kDefaultRelation, 0));
  return file;
}

absl::StatusOr<DirectoryContents> LoadBareFile(const Path& path,
                                               const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(const HeteroFile file, ReadBareFile(path, options));
  StaticGraph graph;
  for (const TypeInfo& info : file.schema.node_types) {
    AG_RETURN_IF_ERROR(graph.AddNodeType(info.name, info.count));
  }
  for (uint32_t type = 0; type < file.edges.size(); ++type) {
    const EdgeTypeInfo& info = file.schema.edge_types[type];
    const GraphFile& edges = file.edges[type];
    AG_RETURN_IF_ERROR(
        graph.AddEdgeType(info.src, info.name, info.dst, {.out = edges.csr}));
    graph.DeferCheck(edges.deferred_check);
    if (!edges.weights) continue;
    AG_RETURN_IF_ERROR(graph.SetAttribute(
        {Kind::kEdge, type}, std::string(kWeightAttribute),
        {DType::kFloat32, {edges.csr.num_edges()}, *edges.weights}));
  }
  graph.set_shard(options.shard);  // Its nodes have no rows to divide.
  return DirectoryContents{.stored = {std::move(graph)}};
}

absl::Status CheckFitsBareFile(const Schema& schema) {
  const AttributeInfo weights = {
      std::string(kWeightAttribute), DType::kFloat32, {}};
  const char* advice =
      ": save to a directory, which is any path not ending in .bin";
  for (const TypeId type : schema.types()) {
    if (schema[type].external_ids != ExternalIds::kNone) {
      return Invalid("a .bin file cannot hold the string or sparse ids of ",
                     schema.Label(type), advice);
    }
    if (schema[type].deleted > 0) {
      return Invalid("a .bin file cannot mark the deleted nodes of ",
                     schema.Label(type), advice);
    }
    for (const AttributeInfo& attribute : schema[type].attributes) {
      if (type.kind == Kind::kEdge && attribute == weights) continue;
      return Invalid("a .bin file cannot hold the attribute ",
                     Quote(attribute.name), advice);
    }
  }
  return absl::OkStatus();
}

// Returns the out-edges of a type as a bare file stores them, with any weights
// in the order of CSR positions instead of edge ids.
absl::StatusOr<GraphFile> ToBareEdges(const StaticGraph& graph, TypeId type) {
  AG_ASSIGN_OR_RETURN(const Csr* csr,
                      graph.topology(type.index).Index(Direction::kOut));
  if (graph.schema()[type].attributes.empty()) return GraphFile{.csr = *csr};
  AG_RETURN_IF_ERROR(csr->CheckEntries());
  AG_ASSIGN_OR_RETURN(const Buffer weights,
                      AllocateFor<float>(csr->num_edges()));
  const std::span<const float> by_id = graph.column(type, 0).As<float>();
  for (uint64_t i = 0; i < csr->num_edges(); ++i) {
    weights.As<float>()[i] = by_id[csr->EdgeId(i)];
  }
  return GraphFile{*csr, weights};
}

absl::Status SaveBareFile(const Path& path, const StaticGraph& graph,
                          FileSystem& files) {
  AG_RETURN_IF_ERROR(CheckFitsBareFile(graph.schema()));
  HeteroFile file = {graph.schema(), {}};
  for (uint32_t type = 0; type < file.schema.edge_types.size(); ++type) {
    AG_ASSIGN_OR_RETURN(file.edges.emplace_back(),
                        ToBareEdges(graph, {Kind::kEdge, type}));
  }
  return WriteAtomically(files, path, [&](const Path& staged) {
    return HasDefaultTypes(file.schema)
               ? WriteGraphFile(files, staged, file.edges[0])
               : WriteHeteroFile(files, staged, file);
  });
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

absl::StatusOr<Path> CheckCanSave(const Path& path) {
  AG_ASSIGN_OR_RETURN(Path target, ResolveTarget(path));
  std::error_code error;
  if (IsBareFile(path) || !std::filesystem::exists(target, error)) {
    return target.parent_path();
  }
  AG_RETURN_IF_ERROR(CheckReplaceable(path));
  return target;
}

absl::Status SaveGraph(const Path& path, const StoredGraph& stored,
                       Indexes indexes, FileSystem& files) {
  AG_RETURN_IF_ERROR(stored.graph.schema().shard.CheckWhole("be saved"));
  AG_RETURN_IF_ERROR(stored.graph.RunDeferredChecks());
  return IsBareFile(path) ? SaveBareFile(path, stored.graph, files)
                          : WriteDataDirectory(files, path, stored, indexes);
}

}  // namespace aethergraph
