#include "engine/import/tables/guesses.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/formats/lists.h"
#include "engine/import/formats/matrix_market.h"
#include "engine/import/formats/ogb.h"
#include "engine/import/tables/spec.h"
#include "engine/import/tables/sqlite_schema.h"
#include "engine/import/tables/tables.h"
#include "engine/import/text/columns.h"
#include "engine/import/text/other_formats.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {
namespace {

std::string Absolute(const Path& path) {
  std::error_code error;
  return std::filesystem::absolute(path, error);
}

absl::Status NoTable(const Path& input) {
  return Invalid(
      input.native(),
      ": --print-tables is for a SQLite database, or an edge list in "
      "text or Parquet");
}

// Returns the child of a map that has this key, adding an empty map if none
// has.
Setting& Entry(Setting& map, const std::string& key) {
  const auto found = std::ranges::find(map.children, key, &Setting::key);
  return found != map.children.end() ? *found : map.Add(key, Setting::Map());
}

// Opens an edge list as ReadTextList or ReadParquetList would, and says in
// `entry` how.
absl::StatusOr<std::shared_ptr<Table>> OpenEdgeList(
    const Path& input, const ImportOptions& options, Setting& entry) {
  entry.Add("file", Absolute(input));
  const bool detect = options.format == Format::kAuto;
  if (options.format == Format::kParquet || (detect && IsParquet(input))) {
    return OpenArrowTable(input, options.open_parquet, false);
  }
  constexpr std::array kOthers = {".adj", ".adjlist",  ".bin",
                                  ".md",  ".metadata", ".mtx"};
  if (options.lines != LineFormat::kEdges ||
      (detect ? std::ranges::contains(kOthers, input.extension().native()) ||
                    std::ranges::contains(kOthers,
                                          input.stem().extension().native()) ||
                    IsOgb(input)
              : options.format != Format::kEdges)) {
    return NoTable(input);
  }
  if (StoredSize(input) > 0) {
    AG_ASSIGN_OR_RETURN(TextBlocks blocks,
                        TextBlocks::Open(input, options.separator));
    AG_ASSIGN_OR_RETURN(const TextBlock first, blocks.Next());
    if (detect) AG_RETURN_IF_ERROR(RefuseOtherFormats(input, first.text));
    if (IsMatrixMarket(first.text)) return NoTable(input);
  }
  const DialectHints hints = ListHints(LineFormat::kEdges, options);
  entry.Add("format", std::string("edges"));
  if (hints.header != Header::kAuto) {
    entry.Add("header", hints.header == Header::kYes);
  }
  if (!options.separator.empty()) entry.Add("separator", options.separator);
  if (options.comments) entry.Add("comments", *options.comments);
  return OpenTextTable(input, hints);
}

absl::StatusOr<Setting> DescribeEdgeList(const Path& input,
                                         const ImportOptions& options) {
  Setting entry;
  AG_ASSIGN_OR_RETURN(const auto table, OpenEdgeList(input, options, entry));
  const std::vector<std::string>& names = table->info.names;
  AG_ASSIGN_OR_RETURN(
      const Columns columns,
      options.columns ? Columns::FromList(*options.columns, names)
      : names.empty() ? Columns()
                      : At(table->info.name, Columns::FromHeader(names)));
  const auto column = [&](size_t i) -> Setting::Value {
    if (i < names.size() && std::ranges::count(names, names[i]) == 1) {
      return names[i];
    }
    return static_cast<int64_t>(i + 1);
  };
  const std::array<std::string, 2> types = {
      columns.src_type.empty() ? kDefaultNodeType : columns.src_type,
      columns.dst_type.empty() ? kDefaultNodeType : columns.dst_type};
  Setting& type = entry.Add("type", Setting::List());
  type.Add("", types[0]);
  if (columns.relation) {
    type.Add("", Setting::Map()).Add("column", column(*columns.relation));
  } else {
    type.Add("", std::string(kDefaultRelation));
  }
  type.Add("", types[1]);
  entry.Add("src", column(columns.src));
  entry.Add("dst", column(columns.dst));
  if (columns.weight) entry.Add("weight", column(*columns.weight));
  if (columns.time) entry.Add("time", column(*columns.time));

  Setting root;
  for (const std::string& name : types) {
    Setting& nodes = Entry(Entry(root, "nodes"), name);
    if (!nodes.children.empty()) continue;
    nodes.Add("ids",
              std::string(kIdModeNames[std::to_underlying(options.ids)]));
    if (options.num_nodes) {
      nodes.Add("count", static_cast<int64_t>(*options.num_nodes));
    }
  }
  root.Add("edges", Setting::List()).children.push_back(std::move(entry));
  return root;
}

absl::Status AddFlags(const ImportOptions& options, Setting& root) {
  for (const bool is_labels : {false, true}) {
    std::vector<Setting>& types = Entry(root, "nodes").children;
    for (const NodeFile& file : is_labels ? options.labels : options.features) {
      const auto type =
          file.node_type.empty() && types.size() == 1
              ? types.begin()
              : std::ranges::find(types, file.node_type, &Setting::key);
      if (type == types.end()) {
        return Invalid(file.path.native(),
                       ": give it as TYPE=FILE, with a node type of the graph");
      }
      type->Add(is_labels ? "labels" : "features", Absolute(file.path));
    }
  }
  if (options.time_digits) {
    root.Add("time_unit",
             std::string(
                 kTimeUnitNames[std::clamp(*options.time_digits / 3, 0, 3)]));
  }
  if (options.feature_dtype) {
    root.Add("dtype", std::string(NameOf(*options.feature_dtype)));
  }
  if (options.first_id) {
    root.Add("first_id", static_cast<int64_t>(*options.first_id));
  }
  if (options.id_column) root.Add("id_column", *options.id_column);
  if (options.label_column) root.Add("label_column", *options.label_column);
  if (options.undirected) root.Add("undirected", true);
  if (options.dedupe) root.Add("dedupe", true);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> GuessTables(const Path& input,
                                        const ImportOptions& options,
                                        Job& job) {
  if (options.tables != nullptr) return NoTable(input);
  Setting root;
  std::vector<std::string> notes;
  if (IsTables(input, options)) {
    AG_ASSIGN_OR_RETURN(const Database database, Database::Open(input));
    AG_ASSIGN_OR_RETURN(root, DescribeDatabase(database, job, notes));
    for (Setting& type : Entry(root, "nodes").children) {
      if (options.ids != IdMode::kAuto &&
          !std::ranges::contains(type.children, std::string("ids"),
                                 &Setting::key)) {
        type.Add("ids",
                 std::string(kIdModeNames[std::to_underlying(options.ids)]));
      }
    }
  } else {
    AG_ASSIGN_OR_RETURN(root, DescribeEdgeList(input, options));
  }
  AG_RETURN_IF_ERROR(AddFlags(options, root));
  std::string comments;
  for (const std::string& note : notes) {
    absl::StrAppend(&comments, "# ", note, "\n");
  }
  return comments + ToToml(root);
}

}  // namespace aethergraph
