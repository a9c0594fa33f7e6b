#include "engine/import/formats/ogb.h"

#include <algorithm>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/import/building/edge_reader.h"
#include "engine/import/formats/attribute_reader.h"
#include "engine/import/formats/ogb_binary.h"
#include "engine/import/text/text_table.h"
#include "engine/memory/memory.h"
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
      // ogbn-proteins comes with this name, which OGB's loader changes.
      if (name == "species" && kind == Kind::kNode && !Has("node_species")) {
        files.push_back({path, "node_species", true});
      }
    }
    return files;
  }

  // Adds a note for each file that is neither an attribute nor part of the
  // layout.
  void NoteOthers(GraphBuilder& builder) const {
    std::vector<AttributeFile> read = Attributes(Kind::kNode);
    read.append_range(Attributes(Kind::kEdge));
    for (const auto& [name, path] : paths_) {
      if (name != "edge" && !name.starts_with("num-") &&
          name != "triplet-type-list" && name != "nodetype-has-label" &&
          !std::ranges::contains(read, path, &AttributeFile::path)) {
        builder.Note(path.native() + " was left out");
      }
    }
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

absl::Status ReadCsvLayout(const Path& raw, GraphBuilder& builder) {
  const CsvFiles csv_files(raw);
  csv_files.NoteOthers(builder);
  if (csv_files.Has("triplet-type-list")) {
    return ReadHeterogeneous(raw, csv_files, builder);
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

// Reads a file of node ids as a mask of `count` nodes.
absl::StatusOr<Array> ReadMask(const Path& path, uint64_t count, Job& job) {
  AG_ASSIGN_OR_RETURN(const Buffer mask,
                      AllocateFor<bool>(count, Access::kRandom));
  AG_ASSIGN_OR_RETURN(const auto table,
                      OpenTextTable(path, {.header = Header::kNo}));
  const auto mark = [&](Cells cells, uint64_t) -> absl::Status {
    if (cells.size() != 1) return Invalid("expected one node id");
    AG_ASSIGN_OR_RETURN(const Integer id, ToInteger(cells[0]));
    if (id < 0 || id >= count) {
      return OutOfRange("id ", ToText(cells[0]), " is out of range: there are ",
                        count, " nodes");
    }
    mask.As<bool>()[id] = true;
    return absl::OkStatus();
  };
  job.Begin("reading split", table->info.size);
  while (true) {
    AG_ASSIGN_OR_RETURN(const auto block, table->Next());
    if (block == nullptr) return Array{DType::kBool, {count}, mask};
    AG_RETURN_IF_ERROR(block->ForEachRow(mark));
    AG_RETURN_IF_ERROR(job.Advance(block->size));
  }
}

// Reads the files of a split in `folder` as the masks of the node type
// `type_name`, under PyG's names. Returns whether there were any.
absl::StatusOr<bool> ReadMasks(const Path& folder, std::string_view type_name,
                               GraphBuilder& builder) {
  const CsvFiles files(folder);
  bool found = false;
  for (const auto& [name, attribute] : {std::pair("train", "train_mask"),
                                        {"valid", "val_mask"},
                                        {"test", "test_mask"}}) {
    if (!files.Has(name)) continue;
    found = true;
    AG_ASSIGN_OR_RETURN(const uint32_t type,
                        At(folder.native(), builder.FindNodeType(type_name)));
    const uint64_t count =
        builder.numbering(type).declared().value_or(DeclaredNodes()).count;
    AG_ASSIGN_OR_RETURN(const Array mask,
                        ReadMask(files[name], count, builder.job()));
    AG_ASSIGN_OR_RETURN(
        AttributeRows rows,
        ToAttributeRows({files[name], attribute, true}, mask, builder));
    builder.AddAttribute(type, std::move(rows));
  }
  return found;
}

std::vector<std::string> FoldersIn(const Path& directory) {
  std::vector<std::string> names =
      ListDirectory(directory).value_or(std::vector<std::string>());
  std::erase_if(names, [&](const std::string& name) {
    std::error_code error;
    return name.starts_with('.') ||
           !std::filesystem::is_directory(directory / name, error);
  });
  std::ranges::sort(names);
  return names;
}

// The folder "split" has a folder for each way to split the dataset, such as
// "time". That has the files, or a folder of them for each node type.
absl::Status ReadSplit(const Path& splits, GraphBuilder& builder) {
  if (!ListDirectory(splits).ok()) return absl::OkStatus();
  const std::vector<std::string> names = FoldersIn(splits);
  if (names.size() > 1) {
    builder.Note(absl::StrCat(
        splits.native(),
        " was left out, since it has several splits: ", QuoteSome(names)));
    return absl::OkStatus();
  }
  const Path split = names.empty() ? splits : splits / names[0];
  AG_ASSIGN_OR_RETURN(bool found, ReadMasks(split, "", builder));
  for (const std::string& type : FoldersIn(split)) {
    AG_ASSIGN_OR_RETURN(const bool more,
                        ReadMasks(split / type, type, builder));
    found |= more;
  }
  if (!found) {
    builder.Note(split.native() +
                 " was left out: only a split of nodes in CSV files is read, "
                 "and not PyTorch's .pt files");
  }
  return absl::OkStatus();
}

Path RawFolder(const Path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path / "raw", error) ? path / "raw"
                                                            : path;
}

bool IsCsvOgb(const Path& raw) {
  const CsvFiles files(raw);
  return files.Has("triplet-type-list") || files.Has("num-node-list");
}

}  // namespace

bool IsOgb(const Path& path) {
  const Path raw = RawFolder(path);
  return IsCsvOgb(raw) || IsBinaryOgb(raw);
}

absl::Status ReadOgb(const Path& path, GraphBuilder& builder) {
  if (!IsOgb(path)) {
    return Invalid(path.native(),
                   " is not in OGB's layout, which has "
                   "raw/num-node-list.csv.gz or raw/data.npz");
  }
  const Path raw = RawFolder(path);
  AG_RETURN_IF_ERROR(IsCsvOgb(raw) ? ReadCsvLayout(raw, builder)
                                   : ReadBinaryOgb(raw, builder));
  std::error_code error;
  const bool is_raw = raw == path && std::filesystem::equivalent(
                                         raw, raw / ".." / "raw", error);
  return ReadSplit((is_raw ? path / ".." : path) / "split", builder);
}

}  // namespace aethergraph
