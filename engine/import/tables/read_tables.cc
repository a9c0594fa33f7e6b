#include "engine/import/tables/read_tables.h"

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <utility>

#include "engine/base/status.h"
#include "engine/import/formats/attribute_reader.h"
#include "engine/import/tables/nodes_and_edges.h"
#include "engine/import/text/time_column.h"

namespace aethergraph {
namespace {

using Role = Numbering::Role;

// Whether temporal sampling reads the attribute. A time that may be missing is
// listed among the attributes, with a dtype.
bool IsTime(const AttributeSpec& spec) {
  using AttributeKind = AttributeSpec::Kind;
  return spec.kind == AttributeKind::kTime ||
         (spec.name == kTimeAttribute &&
          (spec.kind == AttributeKind::kDate ||
           (spec.kind == AttributeKind::kNumber &&
            spec.dtype == DType::kInt64)));
}

class TablesReader {
 public:
  TablesReader(Sources& sources, GraphBuilder& builder)
      : sources_(sources), builder_(builder) {}

  absl::Status Read(const GraphSpec& spec) && {
    for (const NodeSpec& nodes : spec.nodes) {
      AG_RETURN_IF_ERROR(ReadNodes(nodes));
    }
    for (const EdgeSpec& edges : spec.edges) {
      AG_RETURN_IF_ERROR(ReadEdges(edges));
    }
    for (NodeType& type : node_types_) {
      type.index = nullptr;
      if (type.numbered == nullptr) AG_RETURN_IF_ERROR(Number(type));
    }
    AG_RETURN_IF_ERROR(DecideColumns());
    for (NodeType& type : node_types_) AG_RETURN_IF_ERROR(AddAttributes(type));
    for (EdgeType& type : edge_types_) AG_RETURN_IF_ERROR(AddEdges(type));
    return absl::OkStatus();
  }

 private:
  struct NodeType {
    const NodeSpec& spec;
    uint32_t number = 0;    // Its index in the builder.
    uint64_t first_id = 0;  // The id of node 0, if the ids are kept.
    std::unique_ptr<TableRows> rows = nullptr;
    const NumberedNodes* numbered = nullptr;
    std::unique_ptr<NodeIndex> index = nullptr;
  };
  struct EdgeType {
    const EdgeSpec& spec;  // That of its first table.
    uint32_t src_type;
    uint32_t dst_type;
    std::unique_ptr<TableRows> rows;
  };

  absl::Status Declare(NodeType& type, std::optional<uint64_t> count) {
    const NodeSpec& spec = type.spec;
    // A table's ids are keys, not positions, so by default a gap is no node.
    const IdMode by_flag = builder_.options().ids;
    const IdMode mode =
        spec.ids.value_or(by_flag == IdMode::kAuto ? IdMode::kMap : by_flag);
    std::optional<DeclaredNodes> declared;
    const std::optional<uint64_t> first_id = builder_.options().first_id;
    if (first_id && spec.id.empty() && spec.ids != IdMode::kMap &&
        spec.ids != IdMode::kText) {
      type.first_id = *first_id;
      declared = {count.value_or(kMaxNodes), *first_id, !count};
    } else if (count) {
      declared = {*count};
    }
    AG_ASSIGN_OR_RETURN(type.number,
                        builder_.AddNodeType(spec.type, declared, mode));
    builder_.numbering(type.number).AdviseKeyOf(spec.type);
    return absl::OkStatus();
  }

  absl::Status ReadNodes(const NodeSpec& spec) {
    NodeType& type = node_types_.emplace_back(spec);
    if (spec.sources.empty()) return Declare(type, spec.count);
    type.rows = std::make_unique<TableRows>(Kind::kNode, spec, builder_);
    if (spec.id.empty()) {
      AG_RETURN_IF_ERROR(type.rows->Read(spec, {}, {}, sources_));
      AG_RETURN_IF_ERROR(Declare(type, type.rows->rows()));
    } else {
      AG_RETURN_IF_ERROR(Declare(type, spec.count));
      const KeyColumns id = {"id", spec.id, Role::kKey, type.number, spec};
      AG_RETURN_IF_ERROR(type.rows->Read(spec, {&id, 1}, {}, sources_));
    }
    return spec.unknown_ids == UnknownIds::kAdd ? absl::OkStatus()
                                                : Number(type);
  }

  // Settles which nodes the type has, once nothing can add to them.
  absl::Status Number(NodeType& type) {
    const NodeSpec& spec = type.spec;
    for (const bool is_labels : {false, true}) {
      const Path& path = is_labels ? spec.labels : spec.features;
      if (path.empty()) continue;
      const char* name = is_labels ? "y" : "x";
      if (std::ranges::contains(spec.attributes, name, &AttributeSpec::name)) {
        return Invalid(spec.place, ": there are two attributes called ", name);
      }
      AG_ASSIGN_OR_RETURN(
          AttributeRows rows,
          ReadAttribute({path, name, is_labels, type.number}, builder_));
      builder_.AddAttribute(type.number, std::move(rows));
    }
    AG_ASSIGN_OR_RETURN(type.numbered, builder_.NumberNodes(type.number));
    if (!spec.ids && builder_.options().ids == IdMode::kAuto) {
      AG_RETURN_IF_ERROR(type.numbered->leading_zero);
    }
    if (type.rows == nullptr || spec.id.empty()) return absl::OkStatus();
    return CheckIdsDiffer(*type.rows, *type.numbered);
  }

  // Returns one end of the edges. A type without a table is added here.
  absl::StatusOr<KeyColumns> EndOf(const char* key, const ColumnNames& columns,
                                   Role role, const std::string& name) {
    auto type = std::ranges::find(node_types_, name, [](const NodeType& other) {
      return other.spec.type;
    });
    if (type == node_types_.end()) {
      implied_.emplace_back().type = name;
      AG_RETURN_IF_ERROR(ReadNodes(implied_.back()));
      type = node_types_.end() - 1;
    }
    if (type->numbered != nullptr && type->index == nullptr) {
      if (type->spec.id.empty() && !builder_.options().first_id) {
        builder_.Note(absl::StrCat(
            type->spec.place,
            " has no id, so edges name its rows by number, from 0"));
      }
      AG_ASSIGN_OR_RETURN(
          type->index,
          NodeIndex::Create(*type->numbered, type->first_id, builder_.job()));
    }
    return KeyColumns{key,          columns,    role,
                      type->number, type->spec, type->index.get()};
  }

  absl::Status ReadEdges(const EdgeSpec& spec) {
    AG_ASSIGN_OR_RETURN(const KeyColumns src,
                        EndOf("src", spec.src, Role::kSource, spec.src_type));
    AG_ASSIGN_OR_RETURN(
        const KeyColumns dst,
        EndOf("dst", spec.dst, Role::kDestination, spec.dst_type));
    auto type = std::ranges::find_if(edge_types_, [&](const EdgeType& other) {
      return other.src_type == src.type && other.dst_type == dst.type &&
             other.spec.relation == spec.relation;
    });
    if (type == edge_types_.end()) {
      edge_types_.emplace_back(
          spec, src.type, dst.type,
          std::make_unique<TableRows>(Kind::kEdge, spec, builder_));
      type = edge_types_.end() - 1;
    }
    if (type->spec.reverse != spec.reverse) {
      return Invalid(
          spec.place,
          ": the tables of one edge type must have the same reverse");
    }
    return type->rows->Read(spec, std::array{src, dst}, spec.relation_column,
                            sources_);
  }

  // Chooses the type of every column, and one unit for all their dates, since
  // temporal sampling compares the times of different types.
  absl::Status DecideColumns() {
    std::vector<TableRows*> all;
    for (const NodeType& type : node_types_) {
      if (type.rows != nullptr) all.push_back(type.rows.get());
    }
    for (const EdgeType& type : edge_types_) all.push_back(type.rows.get());
    const AttributeSpec* dated = nullptr;
    const AttributeSpec* counted = nullptr;
    const AttributeSpec* scaled = nullptr;
    for (TableRows* rows : all) {
      for (AttributeColumn& column : rows->columns()) {
        AG_RETURN_IF_ERROR(column.Decide());
        const int digits = column.time_digits();
        time_digits_ = std::max(time_digits_, digits);
        if (IsTime(column.spec()) && rows->rows() > 0) {
          (digits == TimeColumn::kIntegers ? counted : dated) = &column.spec();
          if (digits > TimeColumn::kFractions) scaled = &column.spec();
        }
      }
    }
    if (scaled != nullptr && counted != nullptr) {
      builder_.Note(absl::StrCat(
          scaled->place, " has seconds with fractions, which are stored as ",
          UnitName(time_digits_), ", but the integers of ", counted->place,
          " stay as they are; if those are seconds too, set time_unit = "
          "\"s\""));
    }
    if (time_digits_ == TimeColumn::kIntegers ||
        builder_.options().time_digits) {
      return absl::OkStatus();
    }
    if (dated != nullptr && counted != nullptr) {
      return Invalid(counted->place, " has integers, but ", dated->place,
                     " has dates; set time_unit to what the integers count "
                     "since 1970");
    }
    builder_.Note(absl::StrCat("dates are stored as ", UnitName(time_digits_),
                               " since 1970 in UTC; time_unit chooses another "
                               "unit"));
    return absl::OkStatus();
  }

  absl::Status AddAttributes(NodeType& type) {
    if (type.rows == nullptr) return absl::OkStatus();
    TableRows& rows = *type.rows;
    const uint64_t count = type.numbered->count;
    if (rows.rows() < count) {
      builder_.Note(absl::StrCat(
          count - rows.rows(), " of the ", count, " nodes of ",
          Quote(type.spec.type), " have no row in its table",
          rows.columns().empty() ? "" : ", so their attributes are missing"));
    }
    builder_.job().Begin("ordering nodes", rows.rows() * rows.columns().size());
    for (AttributeColumn& column : rows.columns()) {
      const AttributeSpec& spec = column.spec();
      AG_ASSIGN_OR_RETURN(FinishedColumn finished,
                          std::move(column).Finish(time_digits_, builder_));
      AG_ASSIGN_OR_RETURN(Array values,
                          At(spec.place, InNodeOrder(rows, std::move(finished),
                                                     count, builder_.job())));
      builder_.AddColumn(type.number, spec.name, std::move(values));
    }
    type.rows = nullptr;
    return absl::OkStatus();
  }

  absl::Status AddEdges(EdgeType& type) {
    std::vector<FinishedColumn> columns;
    for (AttributeColumn& column : type.rows->columns()) {
      const AttributeSpec& spec = column.spec();
      AG_ASSIGN_OR_RETURN(columns.emplace_back(),
                          std::move(column).Finish(time_digits_, builder_));
      if (columns.back().quantize) {
        return Invalid(spec.place, ": q8 is for the attributes of nodes");
      }
    }
    AG_ASSIGN_OR_RETURN(
        std::vector<EdgeList> lists,
        ToEdgeLists(*type.rows, std::move(columns),
                    {type.src_type, type.spec.relation, type.dst_type},
                    builder_));
    for (EdgeList& list : lists) {
      if (const std::optional<std::string>& reverse = type.spec.reverse) {
        list.mirror = reverse->empty() ? "rev_" + list.relation : *reverse;
      }
      builder_.AddEdges(std::move(list));
    }
    return absl::OkStatus();
  }

  Sources& sources_;
  GraphBuilder& builder_;
  std::deque<NodeSpec> implied_;  // The types that only edges name.
  std::deque<NodeType> node_types_;
  std::deque<EdgeType> edge_types_;
  int time_digits_ = TimeColumn::kIntegers;
};

}  // namespace

absl::Status ReadTables(const GraphSpec& spec, Sources& sources,
                        GraphBuilder& builder) {
  return TablesReader(sources, builder).Read(spec);
}

}  // namespace aethergraph
