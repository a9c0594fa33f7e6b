#include "engine/import/formats/sharded_text.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <system_error>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/building/edge_reader.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {

absl::StatusOr<ShardedTextLayout> ShardedTextLayout::Read(const Path& path) {
  std::error_code error;
  ShardedTextLayout layout = {std::filesystem::exists(MetadataOf(path), error)
                                  ? MetadataOf(path)
                                  : path};
  AG_ASSIGN_OR_RETURN(const std::vector<TextRow> rows,
                      ReadFirstRows(layout.metadata, kMaxLevels + 2));
  AG_ASSIGN_OR_RETURN(layout.vertices,
                      rows[0].Count(0, "the number of vertices", kMaxNodes));
  AG_ASSIGN_OR_RETURN(layout.edges,
                      rows[0].Count(1, "the number of edges", INT64_MAX));
  AG_ASSIGN_OR_RETURN(layout.shards,
                      rows[0].Count(2, "the number of shards", kMaxFiles));
  if (rows[0].fields.size() > 3) {
    return Invalid(rows[0].place, ": expected only: vertices edges shards");
  }
  for (const TextRow& row : std::span(rows).subspan(1)) {
    if (row.fields.size() > 1) {
      return Invalid(row.place, ": expected only the size of a level");
    }
    AG_ASSIGN_OR_RETURN(layout.levels.emplace_back(),
                        row.Count(0, "a level's size", UINT32_MAX));
  }
  AG_RETURN_IF_ERROR(At(layout.metadata.native(), layout.Check()));
  return layout;
}

absl::Status ShardedTextLayout::Check() const {
  if (shards > kMaxFiles || levels.size() > kMaxLevels) {
    return OverLimit("there are at most ", kMaxFiles, " shards, in ",
                     kMaxLevels, " levels");
  }
  uint64_t room = 1;
  for (const uint64_t size : levels) {
    room = std::min(room * std::min(size, kMaxFiles), kMaxFiles);
  }
  if (levels.empty() || shards <= room) return absl::OkStatus();
  return Invalid("there are ", shards, " shards, but the levels have room for ",
                 room);
}

Path ShardedTextLayout::FileOf(uint64_t index) const {
  if (levels.empty()) {
    return Path(metadata).replace_extension(absl::StrCat(index));
  }
  Path tail;
  for (const uint64_t size : std::views::reverse(levels)) {
    const Path name = absl::StrCat(index % size);
    tail = tail.empty() ? name : name / tail;
    index /= size;
  }
  return metadata.parent_path() / tail;
}

absl::Status ReadShardedText(const ShardedTextLayout& layout,
                             GraphBuilder& builder) {
  const std::string& name = layout.metadata.native();
  uint64_t bytes = 0;
  for (uint64_t i = 0; i < layout.shards; ++i) {
    const Path shard = layout.FileOf(i);
    if (std::error_code error;
        !std::filesystem::exists(shard, error) && !error) {
      return absl::NotFoundError(absl::StrCat(shard.native(), " is missing; ",
                                              name, " says that there are ",
                                              layout.shards, " shards"));
    }
    bytes += StoredSize(shard);
  }
  const ImportOptions& options = builder.options();
  const DeclaredNodes nodes = {layout.vertices, options.first_id.value_or(0)};
  AG_RETURN_IF_ERROR(builder.AddNodeType(kDefaultNodeType, nodes).status());
  builder.job().Begin("reading", bytes);
  const auto open = [&](size_t i) {
    return OpenTextTable(layout.FileOf(i), {.header = Header::kNo,
                                            .separator = options.separator});
  };
  const LineFormat lines = options.lines;
  AG_ASSIGN_OR_RETURN(EdgesRead read, ReadEdges(layout.shards, open,
                                                {.lines = lines}, builder));

  const std::string first_wide_row =
      read.first_wide_row
          ? *read.first_wide_row +
                ": columns after the second were left out; for lists of "
                "neighbors pass --lines adjacency"
          : "";
  if (const uint64_t edges = read.lists[0].size(); edges != layout.edges) {
    const std::string counts =
        absl::StrCat(name, " says that there are ", layout.edges,
                     " edges, but the shards have ", edges);
    if (edges != 2 * layout.edges) {
      return Invalid(counts, read.first_wide_row ? "; " : "", first_wide_row);
    }
    builder.Note(
        counts +
        ": twice as many, as when an undirected graph lists both directions");
  }
  if (read.first_wide_row) builder.Note(first_wide_row);
  builder.AddEdges(std::move(read.lists[0]));
  return absl::OkStatus();
}

}  // namespace aethergraph
