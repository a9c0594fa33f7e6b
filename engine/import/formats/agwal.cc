#include "engine/import/formats/agwal.h"

#include <zlib.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/import/building/edge_list.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kRecordBytes = 24;
constexpr size_t kEdgesPerPiece = 1 << 18;

absl::StatusOr<StoredGraph> Read(const Path& path, uint64_t num_nodes) {
  AG_ASSIGN_OR_RETURN(const Buffer file, MapFile(path));
  Decoder in(file);
  in.Magic(std::string_view("AGWAL\0\0\0", 8), "an AGWAL log");
  in.Version(1);
  in.U32("the header");
  AG_RETURN_IF_ERROR(in.status());

  StoredGraph stored;
  AG_RETURN_IF_ERROR(stored.graph.AddNodeType(kDefaultNodeType, num_nodes));
  EdgeList edges;
  Slabs slabs;
  std::vector<NodeId> sources;
  std::vector<NodeId> destinations;
  const auto store_piece = [&] {
    EdgePiece& piece = edges.pieces.emplace_back();
    AG_ASSIGN_OR_RETURN(piece.src, slabs.Store(std::exchange(sources, {})));
    AG_ASSIGN_OR_RETURN(piece.dst,
                        slabs.Store(std::exchange(destinations, {})));
    return absl::OkStatus();
  };
  while (in.remaining() >= kRecordBytes) {
    const size_t offset = in.offset();
    const uint64_t epoch = in.U64("an epoch");
    const NodeId src = in.U32("a source");
    const NodeId dst = in.U32("a destination");
    in.U32("padding");
    if (in.U32("a checksum") != crc32_z(0, &file.As<Bytef>()[offset],
                                        kRecordBytes - sizeof(uint32_t))) {
      // A bad last record was torn by a crash, and is dropped.
      if (in.remaining() == 0) break;
      return Corrupt(
          "the record at offset ", offset, " fails its checksum",
          edges.pieces.empty() && sources.empty()
              ? "; a later release of the Rust AetherGraph may have written "
                "it, with other records under the same version"
              : "");
    }
    if (std::max(src, dst) >= num_nodes) {
      return OutOfRange("the record at offset ", offset, " names vertex ",
                        std::max(src, dst), ", but there are ", num_nodes);
    }
    sources.push_back(src);
    destinations.push_back(dst);
    if (sources.size() == kEdgesPerPiece) AG_RETURN_IF_ERROR(store_piece());
    stored.epoch = std::max(stored.epoch, epoch);
  }
  AG_RETURN_IF_ERROR(store_piece());
  Job job;
  AG_RETURN_IF_ERROR(edges.Dedupe(stored.graph, job));
  AG_RETURN_IF_ERROR(std::move(edges).AddTo(stored.graph, Indexes::kOut, job));
  return stored;
}

}  // namespace

absl::StatusOr<StoredGraph> ReadAgwal(const Path& path, uint64_t num_nodes) {
  return At(path.native(), Read(path, num_nodes));
}

}  // namespace aethergraph
