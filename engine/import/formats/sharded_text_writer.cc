#include "engine/import/formats/sharded_text_writer.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <system_error>

#include "engine/base/status.h"
#include "engine/import/formats/sharded_text.h"
#include "engine/memory/memory.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

struct Ends {
  NodeId src;
  NodeId dst;
};

// Returns the Ends of every edge in the order of edge ids, so that importing
// the shards gives the same ids. If the ids have gaps, the order is the CSR's.
absl::StatusOr<Buffer> ListEdges(const Csr& csr) {
  AG_ASSIGN_OR_RETURN(Buffer edges, AllocateFor<Ends>(csr.num_edges()));
  const bool by_id = csr.id_space == EdgeIdSpace{csr.num_edges()};
  uint64_t position = 0;
  csr.ForEachEdge([&](NodeId src, NodeId dst, uint64_t id) {
    edges.As<Ends>()[by_id ? id : position++] = {src, dst};
  });
  return edges;
}

// The lines of all shards: one for each edge, or for each node.
struct AllLines {
  // Returns the index of the first line of `shard`, chosen so that all shards
  // get about as many edges. If `shard` equals `shards`, returns the number of
  // lines.
  uint64_t FirstLineOf(uint64_t shard, uint64_t shards) const {
    const auto edge =
        static_cast<uint64_t>(Integer{csr.num_edges()} * shard / shards);
    if (format == LineFormat::kEdges) return edge;
    const std::span<const uint64_t> starts =
        csr.offsets.As<uint64_t>().first(csr.num_rows());
    return shard == shards
               ? starts.size()
               : std::ranges::lower_bound(starts, edge) - starts.begin();
  }

  void Append(uint64_t line, std::string& text) const {
    if (format == LineFormat::kEdges) {
      return absl::StrAppend(&text, edges[line].src, " ", edges[line].dst,
                             "\n");
    }
    absl::StrAppend(&text, line);
    csr.ForEachEdge(line, line + 1, [&](NodeId, NodeId dst, uint64_t) {
      absl::StrAppend(&text, " ", dst);
    });
    text += '\n';
  }

  LineFormat format;
  const Csr& csr;
  std::span<const Ends> edges;
};

absl::Status WriteLines(WritableFile& file, const AllLines& lines,
                        uint64_t first, uint64_t end, Job& job) {
  for (std::string text; first < end; text.clear()) {
    const uint64_t start = first;
    while (first < end && text.size() < kHugePage) lines.Append(first++, text);
    AG_RETURN_IF_ERROR(file.Append(std::as_bytes(std::span(text))));
    AG_RETURN_IF_ERROR(job.Advance(first - start));
  }
  return file.Sync();
}

// Writes the shards and then the metadata. Appends each path that it may have
// created to `created`, parents first, so that the caller can clean up.
absl::Status WriteAll(const ShardedTextLayout& layout, const AllLines& lines,
                      Job& job, FileSystem& files, std::vector<Path>& created) {
  std::set<Path> directories = {layout.metadata.parent_path()};
  std::vector<Path> paths = {layout.metadata};
  for (uint64_t i = 0; i < layout.shards; ++i) {
    Path parent = paths.emplace_back(layout.FileOf(i)).parent_path();
    while (directories.insert(parent).second) parent = parent.parent_path();
  }
  std::error_code error;
  for (const Path& path : paths) {
    if (std::filesystem::exists(std::filesystem::symlink_status(path, error))) {
      return absl::AlreadyExistsError(
          absl::StrCat(path.native(), " exists, and shards replace no file"));
    }
  }
  for (const Path& directory : directories) {
    if (std::filesystem::exists(directory, error)) continue;
    AG_RETURN_IF_ERROR(files.CreateDirectory(directory));
    created.push_back(directory);
  }
  created.insert(created.end(), paths.begin(), paths.end());

  job.Begin("writing", lines.FirstLineOf(layout.shards, layout.shards));
  AG_RETURN_IF_ERROR(job.ForEach(layout.shards, [&](size_t i) -> absl::Status {
    AG_ASSIGN_OR_RETURN(const auto file, files.Create(paths[i + 1]));
    return WriteLines(*file, lines, lines.FirstLineOf(i, layout.shards),
                      lines.FirstLineOf(i + 1, layout.shards), job);
  }));
  for (const Path& directory : directories) {
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
  }
  std::string text = absl::StrCat(layout.vertices, " ", layout.edges, " ",
                                  layout.shards, "\n");
  for (const uint64_t size : layout.levels) absl::StrAppend(&text, size, "\n");
  return WriteAtomically(files, layout.metadata, [&](const Path& staged) {
    return WriteFile(files, staged, {std::as_bytes(std::span(text))});
  });
}

// The hidden type that holds notes does not count.
bool HasOneTypeOfEachKind(const Schema& schema) {
  const auto is_shown = [](const TypeInfo& type) {
    return type.name != kNotesType;
  };
  return std::ranges::count_if(schema.node_types, is_shown) == 1 &&
         schema.edge_types.size() == 1 &&
         schema.edge_types[0].src == schema.edge_types[0].dst;
}

}  // namespace

absl::StatusOr<Path> WriteShardedText(const Path& path,
                                      const StaticGraph& graph,
                                      const ShardedTextOptions& options,
                                      Job& job, FileSystem& files) {
  const Schema& schema = graph.schema();
  if (!HasOneTypeOfEachKind(schema)) {
    return Invalid("shards hold a graph with one node type and one edge type");
  }
  if (options.shards == 0) return Invalid("there must be at least one shard");
  if (!path.has_filename()) {
    return Invalid(path.native(),
                   ": name a file in the directory, such as graph.md");
  }
  // The importer recognizes shards by these extensions.
  const char* suffix = options.levels.empty() ? ".metadata" : ".md";
  Path metadata =
      path.extension() == suffix ? path : Path(path.native() + suffix);
  const ShardedTextLayout layout = {
      Path(".") / metadata, schema.node_types[schema.edge_types[0].src].count,
      schema[kEdges].count, options.shards, options.levels};
  AG_RETURN_IF_ERROR(layout.Check());

  AG_RETURN_IF_ERROR(graph.RunDeferredChecks());
  AG_ASSIGN_OR_RETURN(const Csr* csr, graph.topology(0).Index(Direction::kOut));
  AG_RETURN_IF_ERROR(csr->CheckAll());
  AG_ASSIGN_OR_RETURN(const Buffer edges, options.lines == LineFormat::kEdges
                                              ? ListEdges(*csr)
                                              : Buffer());
  std::vector<Path> created;
  absl::Status status = WriteAll(
      layout, {options.lines, *csr, edges.As<Ends>()}, job, files, created);
  if (status.ok()) return metadata;
  for (const Path& written : std::views::reverse(created)) {
    files.Remove(written).IgnoreError();
  }
  return status;
}

}  // namespace aethergraph
