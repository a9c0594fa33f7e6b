#include "engine/formats/data_directory.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/memory.h"
#include "engine/base/staged_write.h"
#include "engine/base/status.h"
#include "engine/formats/column_file.h"
#include "engine/formats/graph_file.h"
#include "engine/formats/manifest.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {
namespace {

constexpr char kManifest[] = "MANIFEST";
// Files that start so are ours to delete; users may keep others beside them.
constexpr char kPrefix[] = "aeth-";
constexpr char kLogPrefix[] = "aeth-log-";

absl::StatusOr<Manifest> ReadManifest(const Path& directory) {
  const Path path = directory / kManifest;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  return At(path.native(), DecodeManifest(bytes));
}

// Opens the files of one manifest.
class GenerationReader {
 public:
  GenerationReader(const Path& directory, const Manifest& manifest,
                   const ReadOptions& options)
      : directory_(directory), manifest_(manifest), options_(options) {}

  absl::StatusOr<StoredGraph> Read() && {
    for (const TypeId type : manifest_.schema.types()) {
      AG_RETURN_IF_ERROR(AddType(type));
    }
    if (graph_.schema() != manifest_.schema) {
      return Corrupt(directory_.native(),
                     ": the files do not match the manifest");
    }
    return StoredGraph{std::move(graph_), manifest_.epoch, manifest_.receipts};
  }

 private:
  absl::Status AddType(TypeId type) {
    const TypeInfo& info = manifest_.schema[type];
    std::vector<Array> columns(info.attributes.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_ASSIGN_OR_RETURN(columns[i], Column(manifest_.columns.at(type)[i]));
    }
    if (type.kind == Kind::kNode) {
      AG_RETURN_IF_ERROR(Fits(graph_.AddNodeType(info.name, info.count)));
    } else {
      const EdgeTypeInfo& edges = manifest_.schema.edge_types[type.index];
      AG_ASSIGN_OR_RETURN(Topology::Parts parts,
                          Edges(edges, manifest_.edges[type.index]));
      if (edges.timed()) {
        parts.times = columns[*edges.Require(kTimeAttribute)].data;
      }
      AG_RETURN_IF_ERROR(Fits(graph_.AddEdgeType(edges.src, edges.name,
                                                 edges.dst, std::move(parts))));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_RETURN_IF_ERROR(Fits(
          graph_.RestoreAttribute(type, info.attributes[i].name, columns[i])));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Topology::Parts> Edges(const EdgeTypeInfo& info,
                                        const Manifest::Edges& stored) {
    Topology::Parts parts = {.symmetric = stored.symmetric,
                             .public_ids = {.dropped = info.dropped_ids}};
    if (!stored.public_ids.file.empty()) {
      // They are searched, so damage would not show when it is met.
      AG_ASSIGN_OR_RETURN(const Array ids,
                          Column(stored.public_ids, Validation::kOffsetsOnly));
      if (ids.shape.size() != 1 || ids.dtype != DType::kUInt64) {
        return Fits(Invalid(stored.public_ids.file, " does not hold edge ids"));
      }
      parts.public_ids.moved = ids.data;
    }
    if (!stored.in.file.empty()) {
      AG_ASSIGN_OR_RETURN(parts.in, Index(info, Direction::kIn, stored.in));
    }
    if (!stored.out.file.empty()) {
      AG_ASSIGN_OR_RETURN(parts.out, Index(info, Direction::kOut, stored.out));
    }
    return parts;
  }

  absl::StatusOr<Csr> Index(const EdgeTypeInfo& info, Direction direction,
                            const Manifest::Index& stored) {
    const uint64_t num_columns =
        manifest_.schema.node_types[info.neighbor_type(direction)].count;
    AG_ASSIGN_OR_RETURN(GraphFile file, ReadGraphFile(directory_ / stored.file,
                                                      options_, num_columns));
    graph_.Defer(file.rest_of_validation);
    Csr& csr = file.csr;
    csr.sorted = !info.timed();
    csr.id_space = info.ids;
    if (stored.edge_ids.file.empty()) return csr;
    AG_ASSIGN_OR_RETURN(const Array ids, Column(stored.edge_ids));
    if (ids.shape.size() != 1 ||
        ids.data.size() != csr.num_edges() * csr.id_bytes()) {
      return Fits(
          Invalid(stored.edge_ids.file, " does not hold one id for each edge"));
    }
    csr.edge_ids = ids.data;
    return csr;
  }

  // `checked_from` is the least validation that reads it whole.
  absl::StatusOr<Array> Column(const Manifest::Column& stored,
                               Validation checked_from = Validation::kFull) {
    const Path path = directory_ / stored.file;
    AG_ASSIGN_OR_RETURN(Array array, ReadColumnFile(path, options_.storage));
    const auto check = [path, data = array.data, checksum = stored.checksum] {
      if (Crc32c(data.bytes()) == checksum) return absl::OkStatus();
      return Corrupt(path.native(),
                     ": the contents do not match the manifest's checksum");
    };
    if (options_.ValidationFor(array.data.size()) >= checked_from) {
      AG_RETURN_IF_ERROR(check());
    } else {
      graph_.Defer(check);
    }
    return array;
  }

  absl::Status Fits(const absl::Status& status) const {
    if (status.ok()) return status;
    return Corrupt(directory_.native(),
                   ": the files do not match the manifest: ", status.message());
  }

  const Path& directory_;
  const Manifest& manifest_;
  const ReadOptions& options_;
  StaticGraph graph_;
};

// Writes and syncs the files of one manifest.
class GenerationWriter {
 public:
  GenerationWriter(FileSystem& files, const Path& directory,
                   uint64_t generation)
      : files_(files), directory_(directory), generation_(generation) {}

  absl::StatusOr<Manifest> Write(const StoredGraph& stored,
                                 Indexes indexes) const {
    const StaticGraph& graph = stored.graph;
    Manifest manifest = {.generation = generation_,
                         .epoch = stored.epoch,
                         .schema = graph.schema(),
                         .receipts = stored.receipts};
    for (const TypeId type : graph.schema().types()) {
      const std::string stem = absl::StrCat(kPrefix, generation_, "-",
                                            NameOf(type.kind), type.index);
      for (size_t i = 0; i < graph.schema()[type].attributes.size(); ++i) {
        AG_ASSIGN_OR_RETURN(
            manifest.columns[type].emplace_back(),
            Column(absl::StrCat(stem, "-attribute", i), graph.column(type, i)));
      }
      if (type.kind == Kind::kNode) continue;
      AG_ASSIGN_OR_RETURN(
          manifest.edges.emplace_back(),
          Edges(stem, graph.topology(type.index),
                graph.schema().edge_types[type.index].timed(), indexes));
    }
    AG_RETURN_IF_ERROR(files_.SyncDirectory(directory_));
    return manifest;
  }

 private:
  absl::StatusOr<Manifest::Edges> Edges(const std::string& stem,
                                        const Topology& topology, bool timed,
                                        Indexes indexes) const {
    Manifest::Edges edges = {.symmetric = topology.symmetric()};
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (!Includes(edges.symmetric ? Indexes::kOut : indexes, direction)) {
        continue;
      }
      AG_ASSIGN_OR_RETURN(const Csr* index, topology.Index(direction));
      // The rows of a bare file may be in any order.
      AG_ASSIGN_OR_RETURN(const Csr csr,
                          timed || index->sorted ? *index : Resort(*index, {}));
      const bool in = direction == Direction::kIn;
      AG_ASSIGN_OR_RETURN((in ? edges.in : edges.out),
                          Index(stem + (in ? "-in" : "-out"), csr));
    }
    if (const Buffer& ids = topology.public_ids().moved; !ids.empty()) {
      AG_ASSIGN_OR_RETURN(
          edges.public_ids,
          Column(stem + "-public-ids",
                 {DType::kUInt64, {ids.As<uint64_t>().size()}, ids}));
    }
    return edges;
  }

  absl::StatusOr<Manifest::Index> Index(const std::string& stem,
                                        const Csr& csr) const {
    Manifest::Index index = {.file = stem + ".bin"};
    AG_RETURN_IF_ERROR(
        WriteGraphFile(files_, directory_ / index.file, {.csr = csr}));
    if (csr.edge_ids.empty()) return index;
    const DType dtype = csr.id_bytes() == 4 ? DType::kUInt32 : DType::kUInt64;
    AG_ASSIGN_OR_RETURN(
        index.edge_ids,
        Column(stem + "-ids", {dtype, {csr.num_edges()}, csr.edge_ids}));
    return index;
  }

  absl::StatusOr<Manifest::Column> Column(const std::string& stem,
                                          const Array& array) const {
    Manifest::Column column = {stem + ".col", Crc32c(array.data.bytes())};
    AG_RETURN_IF_ERROR(
        WriteColumnFile(files_, directory_ / column.file, array));
    return column;
  }

  FileSystem& files_;
  const Path& directory_;
  const uint64_t generation_;
};

bool IsOurs(const std::string& name) {
  return name.starts_with(kPrefix) ||
         (name.starts_with(kManifest) && name.ends_with(".tmp"));
}

// Of a log, or of one that is being created.
std::optional<uint64_t> LogNumber(std::string_view name) {
  uint64_t number = 0;
  if (absl::ConsumePrefix(&name, kLogPrefix) &&
      absl::SimpleAtoi(name.substr(0, name.find('.')), &number)) {
    return number;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<std::string>> List(const Path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end;
       entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) {
    return absl::ErrnoToStatus(error.value(),
                               "cannot list " + directory.native());
  }
  return names;
}

// Returns the directory's manifest, blank if it has none yet, after deleting
// the files of other generations.
absl::StatusOr<Manifest> Sweep(FileSystem& files, const Path& directory) {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names, List(directory));
  Manifest manifest;
  if (std::ranges::contains(names, kManifest)) {
    AG_ASSIGN_OR_RETURN(manifest, ReadManifest(directory));
  } else if (!std::ranges::all_of(names, [](const std::string& name) {
               return IsOurs(name) || name == "lost+found";
             })) {
    return Invalid(directory.native(),
                   " is not empty and is not a data directory");
  }
  const std::vector<std::string> live = manifest.files();
  for (const std::string& name : names) {
    if (!IsOurs(name) || std::ranges::contains(live, name) ||
        LogNumber(name) >= manifest.first_log) {
      continue;
    }
    // A manifest's rename must be durable before what it replaced is deleted.
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
    AG_RETURN_IF_ERROR(files.Remove(directory / name));
  }
  return manifest;
}

// The numbers of the logs from `first` on, in order.
absl::StatusOr<std::vector<uint64_t>> ListLogs(const Path& directory,
                                               uint64_t first) {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names, List(directory));
  std::vector<uint64_t> numbers;
  for (const std::string& name : names) {
    const std::optional<uint64_t> number = LogNumber(name);
    if (number && *number >= first && !name.ends_with(".tmp")) {
      numbers.push_back(*number);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

absl::StatusOr<DirectoryContents> ReadGeneration(const Path& directory,
                                                 const Manifest& manifest,
                                                 const ReadOptions& options) {
  DirectoryContents contents = {.next_log = manifest.first_log};
  // Listed before they are mapped, so that all but the last are complete.
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers,
                      ListLogs(directory, manifest.first_log));
  for (const uint64_t number : numbers) {
    const Path path = LogPath(directory, number);
    AG_ASSIGN_OR_RETURN(Buffer bytes, At(path.native(), MapFile(path)));
    // A process has few mappings, and many short runs leave many logs.
    if (bytes.size() < kLargestHeapBlock) {
      AG_ASSIGN_OR_RETURN(bytes, CopyOf(bytes.bytes()));
    }
    contents.logs.push_back({path, std::move(bytes)});
    contents.next_log = number + 1;
  }
  // A writer deletes logs only after it has replaced the manifest.
  AG_ASSIGN_OR_RETURN(const Manifest now, ReadManifest(directory));
  if (now.generation != manifest.generation) {
    return absl::NotFoundError("replaced");
  }
  AG_ASSIGN_OR_RETURN(contents.stored,
                      GenerationReader(directory, manifest, options).Read());
  return contents;
}

}  // namespace

Path LogPath(const Path& directory, uint64_t number) {
  return directory / absl::StrCat(kLogPrefix, number);
}

bool IsDataDirectory(const Path& path) {
  std::error_code error;
  return std::filesystem::exists(path / kManifest, error);
}

absl::StatusOr<DirectoryContents> ReadDataDirectory(
    const Path& directory, const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(directory));
  while (true) {
    absl::StatusOr<DirectoryContents> contents =
        ReadGeneration(directory, manifest, options);
    if (!absl::IsNotFound(contents.status())) return contents;
    // A writer may have replaced the generation under us.
    const uint64_t generation = manifest.generation;
    AG_ASSIGN_OR_RETURN(manifest, ReadManifest(directory));
    if (manifest.generation == generation) return contents;
  }
}

absl::Status ReplaceGeneration(FileSystem& files, const Path& directory,
                               const StoredGraph& stored, Indexes indexes,
                               std::optional<uint64_t> first_log) {
  AG_ASSIGN_OR_RETURN(const Manifest old, Sweep(files, directory));
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> logs,
                      ListLogs(directory, old.first_log));
  const absl::Status status = [&] {
    AG_ASSIGN_OR_RETURN(Manifest manifest,
                        GenerationWriter(files, directory, old.generation + 1)
                            .Write(stored, indexes));
    manifest.first_log =
        first_log.value_or(logs.empty() ? old.first_log : logs.back() + 1);
    return WriteAtomically(
        files, directory / kManifest, [&](const Path& staged) {
          return WriteFile(files, staged, {EncodeManifest(manifest).bytes()});
        });
  }();
  Sweep(files, directory).IgnoreError();  // Or else the next write does it.
  return status;
}

absl::Status WriteDataDirectory(FileSystem& files, const Path& directory,
                                const StoredGraph& stored, Indexes indexes) {
  if (std::error_code error; std::filesystem::exists(directory, error)) {
    AG_ASSIGN_OR_RETURN(const DirectoryLock lock,
                        DirectoryLock::Acquire(directory));
    return ReplaceGeneration(files, directory, stored, indexes);
  }
  return WriteAtomically(files, directory, [&](const Path& staged) {
    AG_RETURN_IF_ERROR(files.CreateDirectory(staged));
    return ReplaceGeneration(files, staged, stored, indexes);
  });
}

}  // namespace aethergraph
