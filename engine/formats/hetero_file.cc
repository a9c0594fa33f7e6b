#include "engine/formats/hetero_file.h"

#include <algorithm>
#include <string>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = 64;
constexpr size_t kNameBytes = 64;
constexpr size_t kAlignment = 8;

struct EdgeHeader {
  uint64_t rows;
  uint64_t edges;
  bool has_weights;
};

// Makes the decoder fail if `status` is an error.
void FailIfError(Decoder& in, const absl::Status& status) {
  if (!status.ok()) in.Fail(status.message());
}

std::string GetName(Decoder& in) {
  const std::span<const char> field =
      in.Section(1, kNameBytes, "a name").As<char>();
  const auto end = std::ranges::find(field, '\0');
  if (end == field.end()) in.Fail("a name has no end");
  return {field.begin(), end};
}

uint32_t GetNodeType(Decoder& in, const Schema& schema) {
  const std::string name = GetName(in);
  const auto found =
      std::ranges::find(schema.node_types, name, &TypeInfo::name);
  if (found == schema.node_types.end()) {
    in.Fail(absl::StrCat("there is no node type ", Quote(name)));
  }
  return found - schema.node_types.begin();
}

// Reads the header of an edge type, and adds the type to `schema`.
EdgeHeader GetEdgeType(Decoder& in, Schema& schema) {
  const uint32_t src = GetNodeType(in, schema);
  const std::string relation = GetName(in);
  FailIfError(in, schema.AddEdgeType(src, relation, GetNodeType(in, schema)));
  const uint64_t rows = in.U64("the row count");
  FailIfError(in, CheckNodeCount(rows));
  const EdgeHeader header = {rows, in.U64("the edge count"),
                             in.AtMost(1, "the weights flag") != 0};
  in.U32("padding");
  return header;
}

// Reads `count` four-byte values, and skips the padding after them.
Buffer GetPadded(Decoder& in, uint64_t count, std::string_view what) {
  Buffer section = in.Section(count, sizeof(uint32_t), what);
  in.Section(1, -section.size() % kAlignment, "padding");
  return section;
}

// Gives `csr` exactly one row for each of the `sources` nodes. A file may leave
// out empty rows at the end, or list extra empty ones.
absl::Status ResizeRows(uint64_t sources, Csr& csr) {
  if (csr.num_rows() == sources) return absl::OkStatus();
  // Missing rows take memory but no space in the file. Limit them, so that a
  // tiny file cannot demand a huge allocation.
  constexpr uint64_t kMaxMissingRows = uint64_t{1} << 26;
  if (sources > 64 * csr.num_rows() + kMaxMissingRows) {
    return OverLimit("an edge type lists only ", csr.num_rows(), " rows for ",
                     sources, " nodes; at most ", kMaxMissingRows,
                     " and 64 for each listed one may be left out");
  }
  AG_RETURN_IF_ERROR(csr.CheckOffsets());
  const std::span<const uint64_t> listed = csr.offsets.As<uint64_t>();
  if (sources < csr.num_rows() && listed[sources] != csr.num_edges()) {
    return Corrupt("edges start past the last of the ", sources, " nodes");
  }
  AG_ASSIGN_OR_RETURN(const Buffer offsets, AllocateFor<uint64_t>(sources + 1));
  for (uint64_t row = 0; row <= sources && csr.num_edges() > 0; ++row) {
    offsets.As<uint64_t>()[row] = listed[std::min(row, csr.num_rows())];
  }
  csr.offsets = offsets;
  return absl::OkStatus();
}

absl::StatusOr<GraphFile> GetEdges(Decoder& in, const EdgeHeader& header,
                                   uint64_t sources, uint64_t destinations,
                                   Validation level) {
  GraphFile file = {
      .csr = {.id_space = {header.edges}, .num_columns = destinations}};
  file.csr.offsets =
      in.Section(header.rows + 1, sizeof(uint64_t), "the offsets");
  file.csr.neighbors = GetPadded(in, header.edges, "the destinations");
  if (header.has_weights) {
    file.weights = GetPadded(in, header.edges, "the weights");
  }
  AG_RETURN_IF_ERROR(in.status());
  AG_RETURN_IF_ERROR(ResizeRows(sources, file.csr));
  if (level != Validation::kHeaderOnly) {
    AG_RETURN_IF_ERROR(file.csr.CheckOffsets());
  }
  if (level == Validation::kFull) {
    AG_RETURN_IF_ERROR(file.csr.CheckEntries());
  } else {
    file.deferred_check = [csr = file.csr] { return csr.CheckAll(); };
  }
  return file;
}

absl::StatusOr<HeteroFile> Read(const Path& path, const ReadOptions& options) {
  AG_ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(path, options.storage));
  Decoder in(bytes);
  in.Magic(kHeteroMagic, "an AETHHETG graph file");
  in.Version(kVersion);
  const uint32_t node_types = in.AtMost(kMaxTypes, "the number of node types");
  std::vector<EdgeHeader> headers(
      in.AtMost(kMaxTypes, "the number of edge types"));
  in.Section(1, kHeaderBytes - in.offset(), "the header");

  HeteroFile file;
  Schema& schema = file.schema;
  for (uint32_t i = 0; i < node_types; ++i) {
    const std::string name = GetName(in);
    FailIfError(in, schema.AddNodeType(name, in.U64("a node count")));
  }
  for (EdgeHeader& header : headers) header = GetEdgeType(in, schema);
  AG_RETURN_IF_ERROR(in.status());
  for (size_t i = 0; i < headers.size(); ++i) {
    const EdgeTypeInfo& info = schema.edge_types[i];
    const std::string place = absl::StrCat("edge type ", Quote(info.name),
                                           " at offset ", in.offset());
    AG_ASSIGN_OR_RETURN(
        file.edges.emplace_back(),
        At(place, GetEdges(in, headers[i], schema.node_types[info.src].count,
                           schema.node_types[info.dst].count,
                           options.ValidationFor(bytes.size()))));
  }
  return file;
}

absl::StatusOr<Encoder> EncodeHeaders(const HeteroFile& graph) {
  const Schema& schema = graph.schema;
  for (const TypeId type : schema.types()) {
    if (schema[type].name.size() < kNameBytes) continue;
    return Invalid("a .bin file cannot hold the name ",
                   Quote(schema[type].name),
                   ", which has over 63 bytes: save to a directory");
  }
  Encoder out;
  const auto put_name = [&](const std::string& name) {
    out.Raw(name);
    out.PadTo(out.bytes().size() + kNameBytes - name.size());
  };
  out.Raw(kHeteroMagic);
  out.U32(kVersion);
  out.U32(schema.node_types.size());
  out.U32(schema.edge_types.size());
  out.PadTo(kHeaderBytes);
  for (const TypeInfo& info : schema.node_types) {
    put_name(info.name);
    out.U64(info.count);
  }
  for (size_t i = 0; const EdgeTypeInfo& info : schema.edge_types) {
    const GraphFile& edges = graph.edges[i++];
    put_name(schema.node_types[info.src].name);
    put_name(info.name);
    put_name(schema.node_types[info.dst].name);
    out.U64(edges.csr.num_rows());
    out.U64(edges.csr.num_edges());
    out.U32(edges.weights.has_value());
    out.U32(0);
  }
  return out;
}

}  // namespace

absl::StatusOr<HeteroFile> ReadHeteroFile(const Path& path,
                                          const ReadOptions& options) {
  return At(path.native(), Read(path, options));
}

absl::Status WriteHeteroFile(FileSystem& files, const Path& path,
                             const HeteroFile& graph) {
  AG_ASSIGN_OR_RETURN(const Encoder headers, EncodeHeaders(graph));
  AG_ASSIGN_OR_RETURN(const auto file, files.Create(path));
  AG_RETURN_IF_ERROR(file->Append(headers.bytes()));
  constexpr std::byte kZeros[kAlignment] = {};
  for (const GraphFile& edges : graph.edges) {
    for (const Buffer& part : {edges.csr.offsets, edges.csr.neighbors,
                               edges.weights.value_or(Buffer())}) {
      AG_RETURN_IF_ERROR(file->Append(part.bytes()));
      AG_RETURN_IF_ERROR(file->Append({kZeros, -part.size() % kAlignment}));
    }
  }
  return file->Sync();
}

}  // namespace aethergraph
