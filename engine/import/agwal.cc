#include "engine/import/agwal.h"

#include <zlib.h>

#include <algorithm>
#include <string_view>

#include "engine/base/memory.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/import/edge_list.h"

namespace aethergraph {
namespace {

constexpr size_t kRecordBytes = 24;

absl::StatusOr<StoredGraph> Read(const Path& path, uint64_t num_nodes) {
  AG_ASSIGN_OR_RETURN(const Buffer file, MapFile(path));
  Decoder in(file);
  in.Magic(std::string_view("AGWAL\0\0\0", 8), "an AGWAL log");
  in.Version(1);
  in.U32("the header");
  AG_RETURN_IF_ERROR(in.status());

  StoredGraph stored;
  EdgeList edges;
  while (in.remaining() >= kRecordBytes) {
    const size_t offset = in.offset();
    const uint64_t epoch = in.U64("an epoch");
    const Edge edge = {.src = in.U32("a source"),
                       .dst = in.U32("a destination")};
    in.U32("padding");
    if (in.U32("a checksum") != crc32_z(0, &file.As<Bytef>()[offset],
                                        kRecordBytes - sizeof(uint32_t))) {
      if (in.remaining() == 0) break;  // Torn.
      return Corrupt(
          "the record at offset ", offset, " fails its checksum",
          edges.size() == 0
              ? "; a later release of the Rust AetherGraph may have written "
                "it, with other records under the same version"
              : "");
    }
    if (std::max(edge.src, edge.dst) >= num_nodes) {
      return OutOfRange("the record at offset ", offset, " names vertex ",
                        std::max(edge.src, edge.dst), ", but there are ",
                        num_nodes);
    }
    AG_RETURN_IF_ERROR(edges.Add(edge));
    stored.epoch = std::max(stored.epoch, epoch);
  }
  AG_RETURN_IF_ERROR(edges.Dedupe());
  AG_ASSIGN_OR_RETURN(stored.graph, edges.ToGraph(num_nodes));
  return stored;
}

}  // namespace

absl::StatusOr<StoredGraph> ReadAgwal(const Path& path, uint64_t num_nodes) {
  return At(path.native(), Read(path, num_nodes));
}

}  // namespace aethergraph
