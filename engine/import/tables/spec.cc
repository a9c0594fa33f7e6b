#include "engine/import/tables/spec.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/tables/setting_reader.h"

namespace aethergraph {
namespace {

using AttributeKind = AttributeSpec::Kind;

constexpr std::string_view kTableKeys =
    "time attributes null table query format comments header separator decimal";

std::string NameOf(const SettingReader& in) {
  std::string name = in.Text();
  in.Check(CheckName(name));
  return name;
}

uint64_t CountOf(const SettingReader& in) {
  const auto count = in.As<int64_t>("a whole number");
  if (count < 0) in.Fail("this must not be negative");
  return count;
}

Path PathOf(const SettingReader& in) {
  const std::string text = in.As<std::string>(
      "a path or, from Python, an object with __arrow_c_stream__");
  if (text.empty() || text.contains('\0')) in.Fail("this is not a path");
  return in.file().parent_path() / text;
}

ColumnNames ColumnsOf(const SettingReader& in) {
  ColumnNames columns;
  for (const SettingReader& column : in.OneOrMore()) {
    if (const auto* position = std::get_if<int64_t>(&column.setting().value)) {
      if (*position < 1) column.Fail("columns are counted from 1");
      columns.push_back({.position = static_cast<size_t>(*position)});
    } else {
      columns.push_back(
          {column.As<std::string>("the name or the position of a column")});
    }
  }
  return columns;
}

ColumnNames OneColumnOf(const SettingReader& in) {
  if (in.setting().Is<Setting::List>()) in.Fail("this must be one column");
  return ColumnsOf(in);
}

void ReadDType(const SettingReader& in, AttributeSpec& spec) {
  const std::string name = in.Text();
  const absl::StatusOr<DType> dtype = DTypeFromName(name);
  if (name == "text" || name == "date") {
    spec.kind = name == "text" ? AttributeKind::kText : AttributeKind::kDate;
  } else if (dtype.ok() && *dtype <= DType::kQ8) {
    spec.kind = AttributeKind::kNumber;
    spec.dtype = *dtype;
  } else {
    in.Fail(
        "this must be \"text\", \"date\", \"bool\", or a type of number "
        "such as \"int64\" or \"float32\"");
  }
}

// Reads the long form, such as { column = "genres", split = "|" }.
void ReadAttributeKeys(const SettingReader& in, AttributeSpec& spec) {
  in.AllowKeys("column columns dtype split vector missing");
  const auto column = in.Find("column");
  const auto columns = in.Find("columns");
  if (column && columns) in.Fail("give either column or columns");
  spec.columns = column    ? OneColumnOf(*column)
                 : columns ? ColumnsOf(*columns)
                           : ColumnNames{{spec.name}};
  if (columns) spec.vector = true;
  if (const auto key = in.Find("dtype")) ReadDType(*key, spec);
  if (const auto key = in.Find("split")) spec.split = key->Text();
  if (const auto key = in.Find("vector")) spec.vector = key->Flag();
  if (const auto key = in.Find("missing")) {
    const auto* whole = std::get_if<int64_t>(&key->setting().value);
    spec.missing = whole != nullptr ? static_cast<double>(*whole)
                                    : key->As<double>("a number");
  }
  if (columns && !spec.split.empty()) in.Fail("split is for one column");
  if (spec.kind == AttributeKind::kText && spec.missing) {
    in.Fail("missing is for numbers and dates; missing text is empty");
  }
}

AttributeSpec AttributeOf(const SettingReader& in) {
  AttributeSpec spec = {in.setting().key, in.place()};
  in.Check(CheckName(spec.name));
  if (in.setting().Is<Setting::Map>()) {
    ReadAttributeKeys(in, spec);
    return spec;
  }
  spec.columns = ColumnsOf(in);
  if (in.setting().Is<Setting::List>()) spec.vector = true;
  return spec;
}

std::vector<AttributeSpec> AttributesOf(const SettingReader& in, Kind kind) {
  std::vector<AttributeSpec> all;
  if (const auto key = in.Find("weight")) {
    all.push_back({std::string(kWeightAttribute), key->place(),
                   OneColumnOf(*key), AttributeKind::kWeight});
  }
  if (const auto key = in.Find("time")) {
    all.push_back({std::string(kTimeAttribute), key->place(), OneColumnOf(*key),
                   AttributeKind::kTime});
  }
  const auto listed = in.Find("attributes");
  if (!listed) return all;
  const bool by_name = listed->setting().Is<Setting::List>();
  if (!by_name) listed->As<Setting::Map>("a list of columns, or a table");
  if (listed->setting().children.size() > kMaxAttributes) {
    listed->Check(
        OverLimit("a type has at most ", kMaxAttributes, " attributes"));
    return all;
  }
  for (const SettingReader& entry : listed->Children()) {
    AttributeSpec spec =
        by_name ? AttributeSpec{NameOf(entry), entry.place(), ColumnsOf(entry)}
                : AttributeOf(entry);
    if (std::ranges::contains(all, spec.name, &AttributeSpec::name)) {
      entry.Fail("there are two attributes called ", Quote(spec.name));
    }
    // Sampling reads these two names, so their rules hold by any route.
    if (kind == Kind::kEdge && spec.kind == AttributeKind::kByColumn) {
      if (spec.name == kTimeAttribute) spec.kind = AttributeKind::kTime;
      if (spec.name == kWeightAttribute) spec.kind = AttributeKind::kWeight;
    }
    if (kind == Kind::kEdge && spec.name == kWeightAttribute &&
        spec.kind == AttributeKind::kNumber && spec.dtype != DType::kQ8) {
      spec.kind = AttributeKind::kWeight;
    }
    all.push_back(std::move(spec));
  }
  return all;
}

void ReadTableKeys(const SettingReader& in, Kind kind, TableSpec& spec) {
  for (const SettingReader& file : in.Require("file").OneOrMore()) {
    const auto* stream = std::get_if<Setting::Stream>(&file.setting().value);
    spec.sources.push_back(stream != nullptr
                               ? TableSource{file.place(), *stream}
                               : TableSource{PathOf(file)});
  }
  spec.attributes = AttributesOf(in, kind);
  if (const auto key = in.Find("null")) {
    for (const SettingReader& text : key->OneOrMore()) {
      spec.nulls.push_back(text.Text());
    }
  }
  if (const auto key = in.Find("table")) spec.table = key->Text();
  if (const auto key = in.Find("query")) spec.query = key->Text();
  if (!spec.table.empty() && !spec.query.empty()) {
    in.Fail("give either table or query");
  }
  if (const auto key = in.Find("format")) {
    spec.as_edge_list = key->Choice({"csv", "edges"}) == 1;
  }
  if (const auto key = in.Find("comments")) {
    spec.comments = key->Flag();
    if (*spec.comments && !spec.as_edge_list) {
      key->Fail("this needs format = \"edges\"");
    }
  }
  if (const auto key = in.Find("header")) spec.header = key->Flag();
  if (const auto key = in.Find("separator")) {
    spec.separator = key->Text();
    key->Check(CheckSeparator(spec.separator));
  }
  if (const auto key = in.Find("decimal")) {
    spec.decimal = key->Choice({".", ","}) == 0 ? '.' : ',';
  }
}

NodeSpec NodesOf(const SettingReader& in) {
  constexpr std::string_view kTypeKeys = "ids count features labels";
  in.AllowKeys(
      absl::StrCat("file id unknown_ids ", kTypeKeys, " ", kTableKeys));
  NodeSpec spec;
  spec.place = in.place();
  spec.type = in.setting().key;
  in.Check(CheckName(spec.type));
  if (const auto key = in.Find("id")) spec.id = ColumnsOf(*key);
  if (const auto key = in.Find("unknown_ids")) {
    spec.unknown_ids =
        static_cast<UnknownIds>(key->Choice({"error", "drop", "add"}));
  }
  size_t type_keys = 0;
  const auto find = [&](std::string_view name) {
    std::optional<SettingReader> key = in.Find(name);
    type_keys += key ? 1 : 0;
    return key;
  };
  if (const auto key = find("ids")) {
    spec.ids = static_cast<IdMode>(key->Choice(kIdModeNames));
  }
  if (const auto key = find("count")) spec.count = CountOf(*key);
  if (const auto key = find("features")) spec.features = PathOf(*key);
  if (const auto key = find("labels")) spec.labels = PathOf(*key);
  if (type_keys == in.setting().children.size()) return spec;

  ReadTableKeys(in, Kind::kNode, spec);
  if (spec.id.empty() &&
      (spec.ids || spec.count || spec.unknown_ids == UnknownIds::kAdd)) {
    in.Fail(
        "without id, row i is node i, so ids, count and unknown_ids = "
        "\"add\" do not apply");
  }
  return spec;
}

EdgeSpec EdgesOf(const SettingReader& in) {
  in.AllowKeys(absl::StrCat("file type src dst weight reverse ", kTableKeys));
  EdgeSpec spec;
  spec.place = in.place();

  const SettingReader type = in.Require("type");
  const std::vector<SettingReader> parts = type.OneOrMore();
  if (parts.size() == 3) {
    spec.src_type = NameOf(parts[0]);
    spec.dst_type = NameOf(parts[2]);
    if (parts[1].setting().Is<Setting::Map>()) {
      parts[1].AllowKeys("column");
      spec.relation_column = OneColumnOf(parts[1].Require("column"));
    } else {
      spec.relation = NameOf(parts[1]);
    }
  } else {
    type.Fail("this must be such as [\"user\", \"rates\", \"movie\"]");
  }
  spec.src = ColumnsOf(in.Require("src"));
  spec.dst = ColumnsOf(in.Require("dst"));
  ReadTableKeys(in, Kind::kEdge, spec);
  if (const auto key = in.Find("reverse")) {
    if (key->setting().Is<std::string>() && spec.relation_column.empty()) {
      spec.reverse = NameOf(*key);
    } else if (key->Flag()) {
      spec.reverse = "";
    }
  }
  return spec;
}

}  // namespace

absl::StatusOr<GraphSpec> ParseSpec(const Setting& root, const Path& file) {
  absl::Status status;
  const SettingReader in(root, file, status);
  in.AllowKeys(
      "nodes edges time_unit undirected dedupe dtype first_id id_column "
      "label_column");
  GraphSpec spec;
  if (const auto nodes = in.Find("nodes")) {
    nodes->As<Setting::Map>("a table for each node type, as [nodes.user] is");
    if (nodes->setting().children.size() > kMaxTypes) {
      nodes->Check(OverLimit("a graph has at most ", kMaxTypes, " node types"));
    }
    for (const SettingReader& type : nodes->Children()) {
      spec.nodes.push_back(NodesOf(type));
    }
  }
  if (const auto edges = in.Find("edges")) {
    edges->As<Setting::List>("a list of tables, each headed [[edges]]");
    for (const SettingReader& table : edges->Children()) {
      spec.edges.push_back(EdgesOf(table));
    }
  }
  if (const auto key = in.Find("time_unit")) {
    spec.time_digits = 3 * key->Choice(kTimeUnitNames);
  }
  if (const auto key = in.Find("dtype")) {
    constexpr std::array kTypes = {DType::kFloat32, DType::kFloat16,
                                   DType::kBFloat16, DType::kQ8};
    spec.feature_dtype =
        kTypes[key->Choice({"float32", "float16", "bfloat16", "q8"})];
  }
  if (const auto key = in.Find("first_id")) spec.first_id = CountOf(*key);
  if (const auto key = in.Find("id_column")) spec.id_column = key->Text();
  if (const auto key = in.Find("label_column")) spec.label_column = key->Text();
  if (const auto key = in.Find("undirected")) spec.undirected = key->Flag();
  if (const auto key = in.Find("dedupe")) spec.dedupe = key->Flag();
  if (spec.nodes.empty() && spec.edges.empty()) {
    in.Fail("there are no tables; add [nodes.TYPE] or [[edges]]");
  }
  AG_RETURN_IF_ERROR(status);
  return spec;
}

}  // namespace aethergraph
