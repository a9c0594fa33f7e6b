#include "engine/formats/generation.h"

#include <optional>
#include <string>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/column_file.h"
#include "engine/formats/graph_file.h"
#include "engine/graph/csr_builder.h"

namespace aethergraph {
namespace {

Schema WithShard(Schema schema, Shard shard) {
  schema.shard = shard;
  return schema;
}

uint64_t BytesThatCanStayOnDisk(const Schema& schema) {
  uint64_t bytes = 0;
  for (const TypeId type : schema.types()) {
    for (const AttributeInfo& attribute : schema[type].attributes) {
      if (!CanStayOnDisk(attribute.row_shape, attribute.row_bytes())) continue;
      bytes += schema.RowCount(type, attribute) * attribute.row_bytes();
    }
  }
  return bytes;
}

// Assembles a StaticGraph from the files of one generation.
class GenerationReader {
 public:
  GenerationReader(const Path& directory, const Manifest& manifest,
                   const ReadOptions& options)
      : directory_(directory), manifest_(manifest), options_(options) {}

  absl::StatusOr<StoredGraph> Read() && {
    graph_.set_shard(options_.shard);
    for (const TypeId type : manifest_.schema.types()) {
      AG_RETURN_IF_ERROR(AddType(type));
    }
    for (const auto& [type, stored] : manifest_.id_maps) {
      AG_RETURN_IF_ERROR(AddIdMap(type, stored));
    }
    for (const auto& [type, stored] : manifest_.deleted_nodes) {
      // Damage in a bitmap would give wrong answers instead of an error.
      AG_ASSIGN_OR_RETURN(const Array bitmap,
                          Column(stored, Validation::kOffsetsOnly));
      AG_RETURN_IF_ERROR(AsMismatch(graph_.SetDeletedNodes(type, bitmap.data)));
    }
    AG_RETURN_IF_ERROR(AsMismatch(graph_.CopyMirrors(manifest_.schema)));
    if (graph_.schema() != schema_) {
      return Corrupt(directory_.native(),
                     ": the files do not match the manifest");
    }
    return StoredGraph{std::move(graph_), manifest_.epoch, manifest_.receipts,
                       manifest_.cursors, std::move(files_)};
  }

 private:
  absl::Status AddType(TypeId type) {
    const TypeInfo& info = manifest_.schema[type];
    std::vector<Array> columns(info.attributes.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_ASSIGN_OR_RETURN(columns[i], Attribute({type, i}));
    }
    if (type.kind == Kind::kNode) {
      AG_RETURN_IF_ERROR(AsMismatch(graph_.AddNodeType(info.name, info.count)));
    } else {
      const EdgeTypeInfo& edges = manifest_.schema.edge_types[type.index];
      AG_ASSIGN_OR_RETURN(Topology::Parts parts,
                          Edges(edges, manifest_.edges[type.index]));
      if (edges.timed()) {
        parts.times = columns[*edges.Require(kTimeAttribute)].data;
      }
      AG_RETURN_IF_ERROR(AsMismatch(graph_.AddEdgeType(
          edges.src, edges.name, edges.dst, std::move(parts))));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      AG_RETURN_IF_ERROR(AsMismatch(
          graph_.RestoreAttribute(type, info.attributes[i].name, columns[i])));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Array> Attribute(ColumnId id) {
    const Manifest::Column& stored =
        manifest_.columns.at(id.type)[id.attribute];
    if (schema_.ShardOf(id) == manifest_.schema.ShardOf(id)) {
      return Column(stored);
    }
    return ReadOwnRows(directory_ / stored.file, stored.checksum, options_,
                       disk_bytes_);
  }

  absl::Status AddIdMap(uint32_t type, const Manifest::Ids& stored) {
    IdMap map;
    for (const auto& [column, array] : {std::pair(&stored.ids, &map.ids),
                                        {&stored.ends, &map.ends},
                                        {&stored.order, &map.order}}) {
      if (column->file.empty()) continue;
      AG_ASSIGN_OR_RETURN(*array, Column(*column));
    }
    return AsMismatch(graph_.SetIdMap(type, std::move(map)));
  }

  absl::StatusOr<Topology::Parts> Edges(const EdgeTypeInfo& info,
                                        const Manifest::Edges& stored) {
    Topology::Parts parts = {.symmetric = stored.symmetric,
                             .public_ids = {.dropped = info.dropped_ids}};
    if (!stored.public_ids.file.empty()) {
      // Verify the checksum at a lower validation level than for other columns:
      // public ids are binary-searched, so damage would give wrong answers
      // instead of an error.
      AG_ASSIGN_OR_RETURN(const Array ids,
                          Column(stored.public_ids, Validation::kOffsetsOnly));
      if (ids.shape.size() != 1 || ids.dtype != DType::kUInt64) {
        return AsMismatch(
            Invalid(stored.public_ids.file, " does not hold edge ids"));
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
    graph_.DeferCheck(file.deferred_check);
    Csr& csr = file.csr;
    csr.sorted = !info.timed();
    csr.id_space = info.ids;
    files_.Add(csr, stored.file);
    if (stored.edge_ids.file.empty()) return csr;
    AG_ASSIGN_OR_RETURN(const Array ids, Column(stored.edge_ids));
    if (ids.shape.size() != 1 ||
        ids.data.size() != csr.num_edges() * csr.id_bytes()) {
      return AsMismatch(
          Invalid(stored.edge_ids.file, " does not hold one id for each edge"));
    }
    csr.edge_ids = ids.data;
    return csr;
  }

  // Opens a column file. Verifies its checksum now if the validation level is
  // at least `checked_from`, and otherwise defers that until the graph is
  // saved.
  absl::StatusOr<Array> Column(const Manifest::Column& stored,
                               Validation checked_from = Validation::kFull) {
    const Path path = directory_ / stored.file;
    AG_ASSIGN_OR_RETURN(Array array,
                        ReadColumnFile(path, options_, disk_bytes_));
    const auto check = [path, data = array.data, checksum = stored.checksum] {
      return At(path.native(), CheckChecksum(Crc32cInPassing(data), checksum));
    };
    // A column that stays on disk is read whole only if the user asked for full
    // validation explicitly.
    if (array.reader != nullptr
            ? options_.validation != Validation::kFull
            : options_.ValidationFor(array.data.size()) < checked_from) {
      graph_.DeferCheck(check);
    } else if (array.reader != nullptr) {
      AG_RETURN_IF_ERROR(check());
    } else {
      // This column will be read by its mapping, so its pages stay in memory.
      AG_RETURN_IF_ERROR(
          At(path.native(),
             CheckChecksum(Crc32c(array.data.bytes()), stored.checksum)));
    }
    files_.Add(array, stored);
    return array;
  }

  // Reports any error in `status` as a mismatch between files and manifest.
  absl::Status AsMismatch(const absl::Status& status) const {
    if (status.ok()) return status;
    return Corrupt(directory_.native(),
                   ": the files do not match the manifest: ", status.message());
  }

  const Path& directory_;
  const Manifest& manifest_;
  const ReadOptions& options_;
  const Schema schema_ = WithShard(manifest_.schema, options_.shard);
  const uint64_t disk_bytes_ = BytesThatCanStayOnDisk(schema_);
  StaticGraph graph_;
  StoredFiles files_;
};

// Writes the files of one generation. In each method, `stem` is the start of
// the file names, such as "aeth-3-edge0".
class GenerationWriter {
 public:
  GenerationWriter(FileSystem& files, const Path& directory,
                   uint64_t generation, const StoredFiles& kept)
      : files_(files),
        directory_(directory),
        generation_(generation),
        kept_(kept) {}

  absl::StatusOr<Manifest> Write(const StoredGraph& stored,
                                 Indexes indexes) const {
    const StaticGraph& graph = stored.graph;
    Manifest manifest = {.generation = generation_,
                         .epoch = stored.epoch,
                         .schema = graph.schema(),
                         .receipts = stored.receipts,
                         .cursors = stored.cursors};
    for (const TypeId type : graph.schema().types()) {
      const std::string stem = absl::StrCat(kFilePrefix, generation_, "-",
                                            NameOf(type.kind), type.index);
      for (size_t i = 0; i < graph.schema()[type].attributes.size(); ++i) {
        AG_ASSIGN_OR_RETURN(
            manifest.columns[type].emplace_back(),
            Column(absl::StrCat(stem, "-attribute", i), graph.column(type, i)));
      }
      if (graph.schema()[type].external_ids != ExternalIds::kNone) {
        AG_ASSIGN_OR_RETURN(manifest.id_maps[type.index],
                            Ids(stem + "-map", graph.id_map(type.index)));
      }
      if (graph.schema()[type].deleted > 0) {
        const Buffer bitmap = graph.deleted_nodes(type.index);
        AG_ASSIGN_OR_RETURN(manifest.deleted_nodes[type.index],
                            Column(stem + "-deleted",
                                   {DType::kUInt8, {bitmap.size()}, bitmap}));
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
  absl::StatusOr<Manifest::Ids> Ids(const std::string& stem,
                                    const IdMap& map) const {
    Manifest::Ids stored;
    AG_ASSIGN_OR_RETURN(stored.ids, Column(stem + "-ids", map.ids));
    if (map.ends.rows() > 0) {
      AG_ASSIGN_OR_RETURN(stored.ends, Column(stem + "-ends", map.ends));
    }
    if (map.order.rows() > 0) {
      AG_ASSIGN_OR_RETURN(stored.order, Column(stem + "-order", map.order));
    }
    return stored;
  }

  absl::StatusOr<Manifest::Edges> Edges(const std::string& stem,
                                        const Topology& topology, bool timed,
                                        Indexes indexes) const {
    Manifest::Edges edges = {.symmetric = topology.symmetric()};
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (!Includes(edges.symmetric ? Indexes::kOut : indexes, direction)) {
        continue;
      }
      AG_ASSIGN_OR_RETURN(const Csr* index, topology.Index(direction));
      // A data directory stores sorted rows, but rows that came from a bare
      // file may be in any order.
      AG_ASSIGN_OR_RETURN(const Csr csr,
                          timed ? *index : SortedByNeighbor(*index));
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
    const std::optional<std::string> kept = kept_.Find(csr);
    Manifest::Index index = {.file = kept.value_or(stem + ".bin")};
    if (!kept) {
      AG_RETURN_IF_ERROR(
          WriteGraphFile(files_, directory_ / index.file, {.csr = csr}));
    }
    if (csr.edge_ids.empty()) return index;
    const DType dtype = csr.id_bytes() == 4 ? DType::kUInt32 : DType::kUInt64;
    AG_ASSIGN_OR_RETURN(
        index.edge_ids,
        Column(stem + "-ids", {dtype, {csr.num_edges()}, csr.edge_ids}));
    return index;
  }

  absl::StatusOr<Manifest::Column> Column(const std::string& stem,
                                          const Array& array) const {
    if (const auto kept = kept_.Find(array)) return *kept;
    Manifest::Column column = {stem + ".col", Crc32cInPassing(array.data)};
    AG_RETURN_IF_ERROR(
        WriteColumnFile(files_, directory_ / column.file, array));
    return column;
  }

  FileSystem& files_;
  const Path& directory_;
  const uint64_t generation_;
  const StoredFiles& kept_;
};

}  // namespace

absl::Status CheckHolds(const Path& directory, Shard stored, Shard wanted) {
  if (stored == wanted) return absl::OkStatus();
  return Invalid(
      directory.native(), " holds ", stored.Label(), ", not ", wanted.Label(),
      stored.whole() ? ": a shard that follows starts from an empty directory"
                     : absl::StrCat(": it can only be served, with --shard ",
                                    stored.index, "/", stored.count));
}

absl::StatusOr<StoredGraph> ReadGeneration(const Path& directory,
                                           const Manifest& manifest,
                                           const ReadOptions& options) {
  if (const Shard stored = manifest.schema.shard; !stored.whole()) {
    AG_RETURN_IF_ERROR(CheckHolds(directory, stored, options.shard));
  }
  return GenerationReader(directory, manifest, options).Read();
}

absl::StatusOr<Manifest> WriteGeneration(
    FileSystem& files, const Path& directory, uint64_t generation,
    const StoredGraph& stored, Indexes indexes, const StoredFiles& kept) {
  return GenerationWriter(files, directory, generation, kept)
      .Write(stored, indexes);
}

}  // namespace aethergraph
