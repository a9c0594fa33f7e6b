#include "engine/import/tables/sqlite_schema.h"

#include <algorithm>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/graph/schema.h"
#include "engine/import/tables/sqlite_survey.h"

namespace aethergraph {
namespace {

using Names = std::vector<std::string>;

void AddColumns(Setting& to, const std::string& key, const Names& columns) {
  if (columns.size() == 1) {
    to.Add(key, columns[0]);
    return;
  }
  Setting& list = to.Add(key, Setting::List());
  for (const std::string& column : columns) list.Add("", column);
}

// Returns the dtype to state for a column, or "" if its cells say it.
std::string DTypeFor(const SurveyedColumn& column) {
  const bool numbers = column.integers || column.reals;
  if (column.words || (column.dates && numbers)) return "text";
  if (column.dates) return "date";
  if (column.declared_as_bool && !column.other_than_bits && !column.reals &&
      !column.missing) {
    return "bool";
  }
  return column.reals ? "float64" : "";
}

class Describer {
 public:
  Describer(const Database& database, std::vector<std::string>& notes)
      : database_(database), notes_(notes) {
    std::error_code error;
    file_ = std::filesystem::absolute(database.path(), error);
  }

  absl::StatusOr<Setting> Describe(std::span<const SurveyedTable> tables) && {
    for (const SurveyedTable& table : tables) ChooseId(table);
    if (types_.empty()) {
      return Invalid(database_.path().native(), ": there are no tables");
    }
    Setting nodes = {"nodes", Setting::Map()};
    for (const SurveyedTable& table : tables) {
      if (NodeType* type = Find(table.name)) AddEdges(*type);
    }
    for (const SurveyedTable& table : tables) {
      if (const NodeType* type = Find(table.name)) AddNodes(*type, nodes);
    }
    return Setting{.children = {std::move(nodes), std::move(edges_)}};
  }

 private:
  struct NodeType {
    const SurveyedTable& table;
    Names id;
    bool by_rowid = false;
    bool is_parent = false;
    std::set<std::string> foreign = {};  // The columns that became edges.
  };

  NodeType* Find(std::string_view table) {
    const auto found = types_.find(absl::AsciiStrToLower(table));
    return found == types_.end() ? nullptr : &found->second;
  }

  void Note(const SurveyedTable& table, const auto&... text) {
    notes_.push_back(absl::StrCat("table ", Quote(table.name), ": ", text...));
  }

  // The id is the primary key. If there is none, or it has values that cannot
  // be ids, such as nulls, it is SQLite's own number for the row.
  void ChooseId(const SurveyedTable& table) {
    if (!CheckName(table.name).ok()) {
      return Note(table, "it was left out, as no type can have its name");
    }
    NodeType type = {table, table.primary_key};
    const bool unfit =
        std::ranges::any_of(type.id, [&](const std::string& name) {
          const SurveyedColumn& column = *table.Find(name);
          return column.missing || column.unfit_as_id;
        });
    for (const char* alias : {"rowid", "_rowid_", "oid"}) {
      if ((type.id.empty() || unfit) && table.has_rowid && !type.by_rowid &&
          table.Find(alias) == nullptr) {
        type.id = {alias};
        type.by_rowid = true;
      }
    }
    if (type.id.empty()) {
      return Note(table, "it was left out, as it has no key");
    }
    if (unfit && type.by_rowid) {
      Note(table,
           "its primary key has nulls or other values that cannot be "
           "ids, so its ids are the rowids");
    }
    types_.emplace(absl::AsciiStrToLower(table.name), std::move(type));
  }

  void AddSource(const NodeType& type, Setting& to) const {
    to.Add("file", file_);
    if (type.by_rowid) {
      to.Add("query", absl::StrCat("SELECT ", type.id[0], " AS ", type.id[0],
                                   ", * FROM ", SqlName(type.table.name)));
    } else {
      to.Add("table", type.table.name);
    }
  }

  void AddNodes(const NodeType& type, Setting& nodes) {
    const SurveyedTable& table = type.table;
    Setting& entry = nodes.Add(table.name, Setting::Map());
    AddSource(type, entry);
    AddColumns(entry, "id", type.id);
    if (const SurveyedColumn* id = table.Find(type.id[0]);
        id != nullptr && (id->words || id->dates || id->blobs || id->reals)) {
      entry.Add("ids", std::string("string"));
    }
    if (type.is_parent) entry.Add("unknown_ids", std::string("drop"));
    Setting& attributes = entry.Add("attributes", Setting::Map());
    for (const SurveyedColumn& column : table.columns) {
      if (type.id == Names{column.name} || type.foreign.contains(column.name)) {
        continue;
      }
      const char* flaw = column.blobs                   ? "it holds blobs"
                         : column.not_utf8              ? "it is not UTF-8"
                         : !CheckName(column.name).ok() ? "of its name"
                                                        : nullptr;
      if (flaw != nullptr) {
        Note(table, "column ", Quote(column.name), " was left out, because ",
             flaw);
      } else {
        AddAttribute(table, column, attributes);
      }
    }
  }

  void AddAttribute(const SurveyedTable& table, const SurveyedColumn& column,
                    Setting& attributes) {
    const std::string dtype = DTypeFor(column);
    if (dtype == "text" && (column.integers || column.reals)) {
      Note(table, "column ", Quote(column.name),
           " has both numbers and text, so it is stored as text");
    }
    if (!dtype.empty()) {
      attributes.Add(column.name, Setting::Map()).Add("dtype", dtype);
    } else if (column.huge && column.missing) {
      attributes.Add(column.name, Setting::Map()).Add("missing", int64_t{0});
      Note(table, "the nulls of column ", Quote(column.name), " are 0");
    } else {
      attributes.Add(column.name, column.name);
    }
  }

  // Returns the columns that `key` refers to, or none if any is lacking.
  static Names ParentColumns(const ForeignKey& key, const NodeType& parent) {
    Names columns = key.parent_columns[0].empty() ? parent.table.primary_key
                                                  : key.parent_columns;
    for (std::string& name : columns) {
      const SurveyedColumn* column = parent.table.Find(name);
      if (column == nullptr) return {};
      name = column->name;
    }
    return columns.size() == key.columns.size() ? columns : Names();
  }

  void AddEdges(NodeType& child) {
    std::set<std::pair<std::string, const NodeType*>> added;
    for (const ForeignKey& key : child.table.foreign_keys) {
      const std::string relation = "f2p_" + absl::StrJoin(key.columns, "_");
      NodeType* parent = Find(key.parent);
      const Names referred =
          parent != nullptr ? ParentColumns(key, *parent) : Names();
      if (referred.empty() || !CheckName("rev_" + relation).ok()) {
        Note(child.table, "the foreign key of ", QuoteSome(key.columns),
             " gives no edges, because ",
             referred.empty() ? "what it refers to in " + Quote(key.parent) +
                                    " does not exist"
                              : "of its name");
        continue;
      }
      if (!added.emplace(relation, parent).second) continue;
      parent->is_parent = true;
      child.foreign.insert_range(key.columns);
      Setting& entry = edges_.Add("", Setting::Map());
      AddColumns(entry, "type",
                 {child.table.name, relation, parent->table.name});
      if (referred == parent->id &&
          std::ranges::all_of(referred, [&](const std::string& column) {
            return database_.ComparesBytes(parent->table.name, column);
          })) {
        AddSource(child, entry);
        AddColumns(entry, "src", child.id);
        AddColumns(entry, "dst", key.columns);
      } else {
        AddJoin(child, key.columns, *parent, referred, entry);
      }
      entry.Add("reverse", true);
    }
  }

  // Has SQLite find the parents, for a key whose values are not their ids.
  void AddJoin(const NodeType& child, const Names& columns,
               const NodeType& parent, const Names& referred,
               Setting& entry) const {
    Names selected;
    const auto select = [&](const std::string& end, const Names& id) {
      Names aliases;
      for (const std::string& column : id) {
        aliases.push_back(absl::StrCat(end, aliases.size() + 1));
        selected.push_back(
            absl::StrCat(end, ".", SqlName(column), " AS ", aliases.back()));
      }
      return aliases;
    };
    const Names src = select("src", child.id);
    const Names dst = select("dst", parent.id);
    Names equal;
    for (size_t i = 0; i < columns.size(); ++i) {
      equal.push_back(absl::StrCat("dst.", SqlName(referred[i]), " = src.",
                                   SqlName(columns[i])));
    }
    entry.Add("file", file_);
    entry.Add("query",
              absl::StrCat("SELECT ", absl::StrJoin(selected, ", "), " FROM ",
                           SqlName(child.table.name), " src LEFT JOIN ",
                           SqlName(parent.table.name), " dst ON ",
                           absl::StrJoin(equal, " AND ")));
    AddColumns(entry, "src", src);
    AddColumns(entry, "dst", dst);
  }

  const Database& database_;
  std::vector<std::string>& notes_;
  std::string file_;
  std::map<std::string, NodeType> types_;  // By their names in lower case.
  Setting edges_ = {"edges", Setting::List()};
};

}  // namespace

absl::StatusOr<Setting> DescribeDatabase(const Database& database, Job& job,
                                         std::vector<std::string>& notes) {
  AG_ASSIGN_OR_RETURN(const std::vector<SurveyedTable> tables,
                      SurveyTables(database, job, notes));
  return Describer(database, notes).Describe(tables);
}

}  // namespace aethergraph
