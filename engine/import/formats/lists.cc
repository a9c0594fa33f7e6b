#include "engine/import/formats/lists.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/import/building/edge_reader.h"
#include "engine/import/formats/arrow_table.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {
namespace {

// Sets the columns of `layout` from --columns or from the header. Adds a note
// to `table` if some of the header's columns are left out.
absl::Status ChooseColumns(TableInfo& table, const ImportOptions& options,
                           EdgeLayout& layout) {
  if (options.columns) {
    AG_ASSIGN_OR_RETURN(layout.columns,
                        Columns::FromList(*options.columns, table.names));
    if (options.columns->contains('=')) layout.max_fields = table.names.size();
    return absl::OkStatus();
  }
  if (table.names.empty() || layout.lines == LineFormat::kAdjacency) {
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(layout.columns,
                      At(table.name, Columns::FromHeader(table.names)));
  layout.max_fields = table.names.size();
  std::vector<std::string> unread;
  for (size_t i = 0; i < table.names.size(); ++i) {
    if (!layout.columns.Reads(i) && !table.names[i].empty()) {
      unread.push_back(table.names[i]);
    }
  }
  if (unread.empty()) return absl::OkStatus();
  table.notes.push_back(absl::StrCat(
      "edges go from ", Quote(table.names[layout.columns.src]), " to ",
      Quote(table.names[layout.columns.dst]), "; left out: ", QuoteSome(unread),
      "; --columns chooses others"));
  return absl::OkStatus();
}

// Adds a note to `table` if its header suggests two node types, as
// "userId,movieId" does, and the columns give no types.
void NoteTwoKinds(TableInfo& table, const Columns& columns) {
  if (!columns.src_type.empty() || !columns.dst_type.empty() ||
      std::max(columns.src, columns.dst) >= table.names.size()) {
    return;
  }
  const std::string& src = table.names[columns.src];
  const std::string& dst = table.names[columns.dst];
  if (!NameDifferentKinds(src, dst)) return;
  table.notes.push_back(absl::StrCat(
      Quote(src), " and ", Quote(dst),
      " were taken as one node type, so equal ids are one node; for two "
      "types, pass --columns ",
      Quote(absl::StrCat("src=", src, ":TYPE1,dst=", dst, ":TYPE2"))));
}

// Returns what --num-nodes and --first-id say about the ids.
std::optional<DeclaredNodes> DeclaredBy(const ImportOptions& options) {
  if (!options.num_nodes && !options.first_id) return std::nullopt;
  return DeclaredNodes{options.num_nodes.value_or(kMaxNodes),
                       options.first_id.value_or(0), !options.num_nodes};
}

// Whether the first row, which was read as data, could be a header. Where ids
// are strings, a header with unfamiliar names looks like any other line.
bool MayBeHeader(const TableInfo& table) {
  const std::vector<std::string>& row = table.first_row;
  if (!table.names.empty() || row.empty()) return false;
  // Programs generate consecutive column names, such as V1, V2 or _c0, _c1.
  if (row.size() > 1 && IsWord(row[0]) &&
      (row[0].ends_with('0') || row[0].ends_with('1'))) {
    std::string next = row[0];
    ++next.back();
    if (row[1] == next) return true;
  }
  return std::ranges::none_of(row | std::views::join, absl::ascii_isdigit);
}

// `types` are those of the columns, if the format has any.
absl::Status ReadList(const std::shared_ptr<Table>& table, LineFormat lines,
                      GraphBuilder& builder,
                      std::span<const ColumnType> types = {}) {
  const ImportOptions& options = builder.options();
  TableInfo& info = table->info;
  EdgeLayout layout = {.lines = lines};
  AG_RETURN_IF_ERROR(ChooseColumns(info, options, layout));
  const Columns& columns = layout.columns;
  for (size_t i = 0; i < types.size(); ++i) {
    if (columns.Reads(i) && types[i].kind == ColumnType::Kind::kUnreadable) {
      return At(info.name, types[i].Refuse(info.names[i]));
    }
  }
  if (lines == LineFormat::kAdjacency &&
      (columns.src != 0 || columns.width() > 2)) {
    return Invalid(
        "--columns can only give the types of an adjacency list: "
        "src:TYPE,dst:TYPE");
  }
  if (options.num_nodes && columns.src_type != columns.dst_type) {
    return Invalid("--num-nodes is for a graph with one node type");
  }
  if (lines == LineFormat::kEdges) NoteTwoKinds(info, columns);
  const auto add_type = [&](const std::string& name) {
    return builder.AddNodeType(name.empty() ? kDefaultNodeType : name,
                               DeclaredBy(options));
  };
  AG_ASSIGN_OR_RETURN(layout.src_type, add_type(columns.src_type));
  AG_ASSIGN_OR_RETURN(layout.dst_type, add_type(columns.dst_type));

  AG_ASSIGN_OR_RETURN(EdgesRead read, ReadEdges(table, layout, builder));
  if (read.rows == 0 && !options.num_nodes) {
    return Invalid(info.name, ": there are no edges in the file");
  }
  if (options.header == Header::kAuto && read.rows > 0 && MayBeHeader(info)) {
    builder.Note(absl::StrCat(
        info.name, ": the line that starts with ", Quote(info.first_row[0]),
        " was read as data; if it is a header, pass --header yes"));
  }
  if (read.first_wide_row && !options.columns && info.names.empty()) {
    builder.Note(absl::StrCat(
        *read.first_wide_row,
        ": columns after the second were left out; name them with --columns, "
        "or for lists of neighbors pass --format adjacency"));
  }
  for (EdgeList& list : read.lists) builder.AddEdges(std::move(list));
  return absl::OkStatus();
}

}  // namespace

DialectHints ListHints(LineFormat lines, const ImportOptions& options) {
  const std::string columns = options.columns.value_or("");
  const bool by_name = options.header == Header::kAuto && columns.contains('=');
  return {.header = by_name ? Header::kYes : options.header,
          .is_header = Columns::IsHeader,
          .exact_tabs = columns.contains('-'),
          .separator = options.separator,
          .comments = options.comments,
          .ragged = lines == LineFormat::kAdjacency};
}

absl::Status ReadTextList(TextBlocks blocks, LineFormat lines,
                          GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(
      const auto table,
      OpenTextTable(std::move(blocks), ListHints(lines, builder.options())));
  return ReadList(table, lines, builder);
}

absl::Status ReadTextParts(const Path& folder, LineFormat lines,
                           GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(
      const auto table,
      OpenTextTable(folder, ListHints(lines, builder.options())));
  return ReadList(table, lines, builder);
}

absl::Status ReadParquetList(const Path& path, GraphBuilder& builder) {
  const ImportOptions& options = builder.options();
  if (options.lines == LineFormat::kAdjacency) {
    return Invalid("a row of Parquet must be one edge");
  }
  AG_ASSIGN_OR_RETURN(const auto table,
                      OpenArrowTable(path, options.open_parquet, false));
  return ReadList(table, LineFormat::kEdges, builder, table->types);
}

}  // namespace aethergraph
