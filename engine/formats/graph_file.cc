#include "engine/formats/graph_file.h"

#include <zlib.h>

#include <string_view>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

constexpr std::string_view kMagic = "HTEA";  // 0x41455448, little-endian.
// Version 2 is taken by the Rust AetherGraph's compressed format, so our next
// version must be 3.
constexpr uint32_t kVersion = 1;

uint32_t Fnv1a(const Csr& csr) {
  uint32_t hash = 0x811c9dc5;
  for (const Buffer* part : {&csr.offsets, &csr.neighbors}) {
    for (const uint8_t byte : part->As<uint8_t>()) {
      hash = (hash ^ byte) * 0x01000193;
    }
  }
  return hash;
}

uint32_t Crc32(const Csr& csr) {
  uLong crc = 0;
  for (const Buffer* part : {&csr.offsets, &csr.neighbors}) {
    // An empty buffer may be a null pointer, which makes zlib reset the CRC.
    if (!part->empty()) {
      crc = crc32_z(crc, part->As<Bytef>().data(), part->size());
    }
  }
  return crc;
}

absl::Status Validate(const Csr& csr, uint32_t checksum, Validation level) {
  if (level == Validation::kHeaderOnly) return absl::OkStatus();
  AG_RETURN_IF_ERROR(At("in the section at offset 32", csr.CheckOffsets()));
  if (level == Validation::kOffsetsOnly) return absl::OkStatus();
  AG_RETURN_IF_ERROR(
      At(absl::StrCat("in the section at offset ", 32 + csr.offsets.size()),
         csr.CheckEntries()));
  // Files of version 1 exist with either kind of checksum. Zero means none.
  if (checksum == 0 || checksum == Fnv1a(csr) || checksum == Crc32(csr)) {
    return absl::OkStatus();
  }
  return Corrupt("the contents do not match the checksum at offset 28");
}

absl::StatusOr<GraphFile> Read(const Path& path, const ReadOptions& options,
                               std::optional<uint64_t> num_columns) {
  AG_ASSIGN_OR_RETURN(const Buffer file, ReadFile(path, options.storage));
  Decoder in(file);
  in.Magic(kMagic, "an AETH graph file");
  in.Version(kVersion);
  const uint64_t nodes = in.U64("the node count");
  if (const absl::Status status = CheckNodeCount(nodes); !status.ok()) {
    in.Fail(status.message());
  }
  const uint64_t edges = in.U64("the edge count");
  const bool has_weights = in.AtMost(1, "the weights flag") != 0;
  const uint32_t checksum = in.U32("the checksum");

  GraphFile graph;
  graph.csr.id_space.bound = edges;
  graph.csr.num_columns = num_columns.value_or(nodes);
  graph.csr.offsets = in.Section(nodes + 1, sizeof(uint64_t), "the offsets");
  graph.csr.neighbors = in.Section(edges, sizeof(NodeId), "the neighbors");
  if (has_weights) {
    graph.weights = in.Section(edges, sizeof(float), "the weights");
  }
  AG_RETURN_IF_ERROR(in.status());
  const Validation level = options.ValidationFor(file.size());
  AG_RETURN_IF_ERROR(Validate(graph.csr, checksum, level));
  if (level != Validation::kFull) {
    graph.deferred_check = [path, checksum, csr = graph.csr] {
      return At(path.native(), Validate(csr, checksum, Validation::kFull));
    };
  }
  return graph;
}

}  // namespace

absl::StatusOr<GraphFile> ReadGraphFile(const Path& path,
                                        const ReadOptions& options,
                                        std::optional<uint64_t> num_columns) {
  return At(path.native(), Read(path, options, num_columns));
}

absl::Status WriteGraphFile(FileSystem& files, const Path& path,
                            const GraphFile& graph) {
  const Csr& csr = graph.csr;
  Encoder header;
  header.Raw(kMagic);
  header.U32(kVersion);
  header.U64(csr.num_rows());
  header.U64(csr.num_edges());
  header.U32(graph.weights.has_value());
  header.U32(Fnv1a(csr));
  return WriteFile(files, path,
                   {header.bytes(), csr.offsets.bytes(), csr.neighbors.bytes(),
                    graph.weights.value_or(Buffer()).bytes()});
}

}  // namespace aethergraph
