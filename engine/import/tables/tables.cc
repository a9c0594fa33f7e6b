#include "engine/import/tables/tables.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/tables/read_tables.h"
#include "engine/import/tables/sqlite_schema.h"

namespace aethergraph {
namespace {

absl::Status RefuseListOptions(const ImportOptions& options) {
  const char* option = options.columns                   ? "--columns"
                       : options.header != Header::kAuto ? "--header"
                       : options.num_nodes               ? "--num-nodes"
                                                         : nullptr;
  if (option == nullptr) return absl::OkStatus();
  return Invalid(option,
                 " does not apply to several tables; a TOML file has "
                 "a key for it in each");
}

// Moves the files of --features or --labels to their node types in `spec`.
absl::Status AddNodeFiles(std::span<const NodeFile> files, Path NodeSpec::* to,
                          GraphSpec& spec) {
  std::vector<std::string> names;
  const auto add_name = [&](const std::string& name) {
    if (!std::ranges::contains(names, name)) names.push_back(name);
  };
  for (const NodeSpec& nodes : spec.nodes) add_name(nodes.type);
  for (const EdgeSpec& edges : spec.edges) {
    add_name(edges.src_type);
    add_name(edges.dst_type);
  }
  for (const NodeFile& file : files) {
    const std::string& name =
        file.node_type.empty() && names.size() == 1 ? names[0] : file.node_type;
    if (!std::ranges::contains(names, name)) {
      return Invalid(file.path.native(), ": give it as TYPE=FILE, with one of ",
                     QuoteSome(names));
    }
    if (!std::ranges::contains(spec.nodes, name, &NodeSpec::type)) {
      spec.nodes.emplace_back().type = name;
    }
    Path& path = (*std::ranges::find(spec.nodes, name, &NodeSpec::type)).*to;
    if (!path.empty()) {
      return Invalid(file.path.native(), ": ", Quote(name), " has ",
                     path.native(), " already");
    }
    path = file.path;
  }
  return absl::OkStatus();
}

// Makes `spec` and `options` each hold all that either says. A flag overrides a
// key of the top level.
absl::Status Combine(GraphSpec& spec, ImportOptions& options) {
  AG_RETURN_IF_ERROR(AddNodeFiles(options.features, &NodeSpec::features, spec));
  AG_RETURN_IF_ERROR(AddNodeFiles(options.labels, &NodeSpec::labels, spec));
  options.features.clear();
  options.labels.clear();
  for (const NodeSpec& nodes : spec.nodes) {
    if (!nodes.features.empty()) options.features.push_back({nodes.features});
    if (!nodes.labels.empty()) options.labels.push_back({nodes.labels});
  }
  if (!options.time_digits) options.time_digits = spec.time_digits;
  if (!options.feature_dtype) options.feature_dtype = spec.feature_dtype;
  if (!options.first_id) options.first_id = spec.first_id;
  if (!options.id_column) options.id_column = spec.id_column;
  if (!options.label_column) options.label_column = spec.label_column;
  const auto inherit = [&](TableSpec& table) {
    if (table.separator.empty()) table.separator = options.separator;
    if (!table.comments) table.comments = options.comments;
  };
  std::ranges::for_each(spec.nodes, inherit);
  std::ranges::for_each(spec.edges, inherit);
  options.undirected |= spec.undirected;
  options.dedupe |= spec.dedupe;
  return absl::OkStatus();
}

}  // namespace

bool IsTables(const Path& input, const ImportOptions& options) {
  return options.tables != nullptr || options.format == Format::kTables ||
         options.format == Format::kSqlite ||
         (options.format == Format::kAuto && IsSqlite(input));
}

absl::StatusOr<Imported> ImportTables(const Path& input, ImportOptions options,
                                      Job& job) {
  AG_RETURN_IF_ERROR(RefuseListOptions(options));
  GraphBuilder builder(options, job);
  Sources sources(options);
  GraphSpec spec;
  if (options.tables != nullptr) {
    spec = *options.tables;
  } else if (options.format == Format::kTables) {
    return Invalid(input.native(), ": tables need ImportOptions::tables");
  } else {
    std::vector<std::string> notes;
    AG_ASSIGN_OR_RETURN(const Database* database, sources.Connect(input));
    AG_ASSIGN_OR_RETURN(const Setting root,
                        DescribeDatabase(*database, job, notes));
    AG_ASSIGN_OR_RETURN(spec, ParseSpec(root, {}));
    for (std::string& note : notes) builder.Note(std::move(note));
  }
  AG_RETURN_IF_ERROR(Combine(spec, options));
  AG_RETURN_IF_ERROR(ReadTables(spec, sources, builder));
  AG_ASSIGN_OR_RETURN(Imported imported, std::move(builder).Finish());
  imported.summary.format =
      options.tables != nullptr ? Format::kTables : Format::kSqlite;
  return imported;
}

}  // namespace aethergraph
