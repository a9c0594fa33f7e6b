#include "engine/import/formats/ogb.h"

#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/import/building/edge_reader.h"
#include "engine/import/formats/attribute_reader.h"
#include "engine/import/text/text_table.h"
#include "engine/os/file_system.h"

namespace aethergraph {
namespace {

// The CSV files of a directory, compressed or not, looked up by their names
// without extensions. For example, "edge" finds edge.csv.gz.
class CsvFiles {
 public:
  explicit CsvFiles(Path directory) : directory_(std::move(directory)) {
    for (const std::string& name :
         ListDirectory(directory_).value_or(std::vector<std::string>())) {
      for (const std::string_view suffix : {".csv", ".csv.gz", ".csv.zst"}) {
        if (!name.ends_with(suffix)) continue;
        Path& path = paths_[name.substr(0, name.size() - suffix.size())];
        path = std::max(path, directory_ / name);
      }
    }
  }

  bool Has(const std::string& name) const { return paths_.contains(name); }
  Path operator[](const std::string& name) const {
    return Has(name) ? paths_.at(name) : directory_ / (name + ".csv.gz");
  }

  // Returns the files of node or edge attributes, with the attribute names that
  // PyG uses.
  std::vector<AttributeFile> Attributes(Kind kind) const {
    const std::string prefix(NameOf(kind));
    std::vector<AttributeFile> files;
    for (const auto& [name, path] : paths_) {
      if (name == prefix + "-feat") {
        files.push_back({path, kind == Kind::kNode ? "x" : "edge_attr"});
      }
      if (name == prefix + "-label") {
        files.push_back({path, kind == Kind::kNode ? "y" : "edge_label", true});
      }
      if (name.starts_with(prefix + "_")) files.push_back({path, name, true});
    }
    return files;
  }

 private:
  const Path directory_;
  std::map<std::string, Path> paths_;
};

// Reads a file of counts, which must have exactly `rows` rows. It has more if
// the dataset consists of several graphs.
absl::StatusOr<std::vector<TextRow>> ReadCounts(const Path& path, size_t rows) {
  AG_ASSIGN_OR_RETURN(std::vector<TextRow> found,
                      ReadFirstRows(path, rows + 1));
  if (found.size() == rows) return found;
  if (found.size() < rows) {
    return Invalid(path.native(), ": the counts are missing");
  }
  return Invalid(found.back().place,
                 ": the dataset has many graphs, and an import is of one");
}

absl::Status ReadNodeAttributes(const CsvFiles& csv_files, uint32_t type,
                                GraphBuilder& builder) {
  for (const AttributeFile& file : csv_files.Attributes(Kind::kNode)) {
    AG_ASSIGN_OR_RETURN(AttributeRows rows, ReadAttribute(file, builder));
    builder.AddAttribute(type, std::move(rows));
  }
  return absl::OkStatus();
}

// Reads one edge type and its attributes.
absl::Status ReadRelation(const CsvFiles& csv_files, const EdgeLayout& layout,
                          const std::string& relation, GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const auto counts,
                      ReadCounts(csv_files["num-edge-list"], 1));
  AG_ASSIGN_OR_RETURN(const uint64_t count,
                      counts[0].Count(0, "the number of edges", INT64_MAX));
  AG_ASSIGN_OR_RETURN(const auto table, OpenTextTable(csv_files["edge"], {}));
  AG_ASSIGN_OR_RETURN(EdgesRead read, ReadEdges(table, layout, builder));
  if (read.rows != count) {
    return Invalid(counts[0].place, ": it says that there are ", count,
                   " edges, but ", table->info.name, " has ", read.rows);
  }
  if (read.first_wide_row) {
    builder.Note(*read.first_wide_row +
                 ": columns after the second were left out");
  }
  EdgeList& list = read.lists[0];
  list.relation = relation;
  for (const AttributeFile& file : csv_files.Attributes(Kind::kEdge)) {
    AG_ASSIGN_OR_RETURN(AttributeRows rows, ReadAttribute(file, builder));
    AG_ASSIGN_OR_RETURN(const Array values, rows.ToArray(count, Kind::kEdge));
    builder.AddNotesOf(rows.table);
    list.AddColumn(file.attribute, values);
  }
  builder.AddEdges(std::move(list));
  return absl::OkStatus();
}

absl::Status ReadHeterogeneous(const Path& raw, const CsvFiles& csv_files,
                               GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const auto counts,
                      ReadCounts(csv_files["num-node-dict"], 2));
  for (size_t i = 0; const std::string& name : counts[0].fields) {
    AG_ASSIGN_OR_RETURN(const uint64_t count,
                        counts[1].Count(i++, "a number of nodes", kMaxNodes));
    AG_ASSIGN_OR_RETURN(
        const uint32_t type,
        At(counts[0].place, builder.AddNodeType(name, {{count}})));
    for (const char* folder : {"node-feat", "node-label"}) {
      AG_RETURN_IF_ERROR(
          ReadNodeAttributes(CsvFiles(raw / folder / name), type, builder));
    }
  }
  AG_ASSIGN_OR_RETURN(
      const auto triplets,
      ReadFirstRows(csv_files["triplet-type-list"], kMaxTypes + 1));
  for (const auto& [place, names] : triplets) {
    if (names.size() != 3) {
      return Invalid(
          place, ": expected a source type, a relation and a destination type");
    }
    EdgeLayout layout;
    AG_ASSIGN_OR_RETURN(layout.src_type,
                        At(place, builder.FindNodeType(names[0])));
    AG_ASSIGN_OR_RETURN(layout.dst_type,
                        At(place, builder.FindNodeType(names[2])));
    AG_RETURN_IF_ERROR(
        ReadRelation(CsvFiles(raw / "relations" / absl::StrJoin(names, "___")),
                     layout, names[1], builder));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadOgb(const Path& path, GraphBuilder& builder) {
  std::error_code error;
  const Path raw =
      std::filesystem::is_directory(path / "raw", error) ? path / "raw" : path;
  const CsvFiles csv_files(raw);
  if (csv_files.Has("triplet-type-list")) {
    return ReadHeterogeneous(raw, csv_files, builder);
  }
  if (!csv_files.Has("num-node-list")) {
    return Invalid(
        path.native(),
        " is not a directory of Parquet files, nor in OGB's CSV layout, which "
        "has "
        "raw/num-node-list.csv.gz; for shards, name their metadata file");
  }
  AG_ASSIGN_OR_RETURN(const auto counts,
                      ReadCounts(csv_files["num-node-list"], 1));
  AG_ASSIGN_OR_RETURN(const uint64_t count,
                      counts[0].Count(0, "the number of nodes", kMaxNodes));
  AG_ASSIGN_OR_RETURN(const uint32_t type,
                      builder.AddNodeType(kDefaultNodeType, {{count}}));
  AG_RETURN_IF_ERROR(ReadNodeAttributes(csv_files, type, builder));
  return ReadRelation(csv_files, {}, kDefaultRelation, builder);
}

}  // namespace aethergraph
