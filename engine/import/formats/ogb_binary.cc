#include "engine/import/formats/ogb_binary.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/import/building/labels.h"
#include "engine/import/formats/attribute_reader.h"
#include "engine/import/formats/npz.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

bool Exists(const Path& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

// Reads an array of counts, which has one for each graph of the dataset.
absl::StatusOr<uint64_t> ReadCount(const Npz& npz, const std::string& name,
                                   Job& job) {
  AG_ASSIGN_OR_RETURN(const Array array, npz.Read(name, job));
  AG_ASSIGN_OR_RETURN(
      const Array counts,
      At(npz.Place(name), ConvertNumbers(array, DType::kUInt64)));
  const std::span<const uint64_t> values = counts.As<uint64_t>();
  if (values.size() == 1) return values[0];
  return Invalid(
      npz.Place(name),
      values.empty()
          ? ": the count is missing"
          : ": the dataset has many graphs, and an import is of one");
}

// Reads an array of shape [2, edges] into `list`. It narrows the ids as they
// are unpacked, so that the int64 array is never held.
absl::Status ReadEdgeIndex(const Npz& npz, const std::string& name,
                           uint64_t edges, EdgeList& list,
                           GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const NpyHeader header, npz.Header(name));
  if (header.shape != Shape{2, edges}) {
    return Invalid(npz.Place(name), ": expected the shape [2, ", edges,
                   "], as the dataset's count of edges says");
  }
  const auto count_of = [&](uint32_t type) {
    return builder.numbering(type).declared().value_or(DeclaredNodes()).count;
  };
  const uint64_t counts[] = {count_of(list.src_type), count_of(list.dst_type)};
  AG_ASSIGN_OR_RETURN(const Buffer src, AllocateFor<NodeId>(edges));
  AG_ASSIGN_OR_RETURN(const Buffer dst, AllocateFor<NodeId>(edges));
  const std::span<NodeId> ends[] = {src.As<NodeId>(), dst.As<NodeId>()};
  uint64_t done = 0;
  const auto store = [&](const Array& part) -> absl::Status {
    AG_ASSIGN_OR_RETURN(const Array ids, ConvertNumbers(part, DType::kInt64));
    for (const int64_t id : ids.As<int64_t>()) {
      // In Fortran order, sources and destinations alternate.
      const size_t end = header.fortran ? done % 2 : (done < edges ? 0 : 1);
      const uint64_t edge = header.fortran ? done / 2 : done - end * edges;
      if (id < 0 || std::cmp_greater_equal(id, counts[end])) {
        return OutOfRange("edge ", edge, ": id ", id,
                          " is out of range: there are ", counts[end],
                          " nodes");
      }
      ends[end][edge] = id;
      ++done;
    }
    return absl::OkStatus();
  };
  AG_RETURN_IF_ERROR(npz.Scan(name, builder.job(), store));
  // Threads share the later work piece by piece.
  constexpr size_t kPieceBytes = size_t{1} << 19;
  for (size_t offset = 0; offset < src.size(); offset += kPieceBytes) {
    const size_t size = std::min(kPieceBytes, src.size() - offset);
    list.pieces.push_back(
        {{0, offset}, src.Slice(offset, size), dst.Slice(offset, size)});
  }
  return absl::OkStatus();
}

// Gives labels the type that they get from CSV: int64 with -1 for NaN, unless
// some are fractions.
absl::Status NormalizeLabels(const Array& labels, AttributeRows& rows) {
  const bool floats = IsFloat(labels.dtype);
  AG_ASSIGN_OR_RETURN(
      const Array wide,
      At(rows.table.name,
         ConvertNumbers(labels, floats ? DType::kFloat64 : DType::kInt64)));
  rows.pieces[0].values = wide.data;
  rows.info.dtype = wide.dtype;
  if (!floats) return absl::OkStatus();
  if (std::ranges::any_of(wide.As<double>(),
                          [](double label) { return std::isnan(label); })) {
    rows.table.notes.emplace_back(
        "some labels are missing; those are NaN or -1");
  }
  return Labels().Finish(rows);
}

// Reads the array `name` as the attribute that OGB calls `key`, such as
// "node_feat" or "edge_year".
absl::StatusOr<AttributeRows> ReadRows(const Npz& npz, const std::string& name,
                                       std::string_view key,
                                       GraphBuilder& builder) {
  const bool is_features = key == "node_feat" || key == "edge_feat";
  const std::string_view attribute = key == "node_feat"    ? "x"
                                     : key == "edge_feat"  ? "edge_attr"
                                     : key == "node_label" ? "y"
                                                           : key;
  AG_ASSIGN_OR_RETURN(Array array, npz.Read(name, builder.job()));
  if (!is_features && array.row_shape() == Shape{1}) array.shape.pop_back();
  AG_ASSIGN_OR_RETURN(
      AttributeRows rows,
      ToAttributeRows({npz.Place(name), std::string(attribute), !is_features},
                      array, builder));
  if (attribute == "y") AG_RETURN_IF_ERROR(NormalizeLabels(array, rows));
  return rows;
}

absl::Status AddNodeAttribute(const Npz& npz, const std::string& name,
                              std::string_view key, uint32_t type,
                              GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(AttributeRows rows, ReadRows(npz, name, key, builder));
  builder.AddAttribute(type, std::move(rows));
  return absl::OkStatus();
}

absl::Status AddEdgeAttribute(const Npz& npz, const std::string& name,
                              std::string_view key, EdgeList& list,
                              GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(AttributeRows rows, ReadRows(npz, name, key, builder));
  AG_ASSIGN_OR_RETURN(const Array values,
                      rows.ToArray(list.size(), Kind::kEdge));
  list.AddColumn(rows.info.name, values);
  return absl::OkStatus();
}

// data.npz has the whole graph, except for the labels.
absl::Status ReadHomogeneous(const Path& raw, GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const Npz data, Npz::Open(raw / "data.npz"));
  AG_ASSIGN_OR_RETURN(const uint64_t nodes,
                      ReadCount(data, "num_nodes_list", builder.job()));
  AG_ASSIGN_OR_RETURN(const uint64_t edges,
                      ReadCount(data, "num_edges_list", builder.job()));
  AG_ASSIGN_OR_RETURN(const uint32_t type,
                      At(data.Place("num_nodes_list"),
                         builder.AddNodeType(kDefaultNodeType, {{nodes}})));
  EdgeList list;
  AG_RETURN_IF_ERROR(ReadEdgeIndex(data, "edge_index", edges, list, builder));
  for (const std::string& name : data.names()) {
    if (name == "edge_index" || name == "num_nodes_list" ||
        name == "num_edges_list") {
      continue;
    }
    if (name.starts_with("node_")) {
      AG_RETURN_IF_ERROR(AddNodeAttribute(data, name, name, type, builder));
    } else if (name.starts_with("edge_")) {
      AG_RETURN_IF_ERROR(AddEdgeAttribute(data, name, name, list, builder));
    } else {
      builder.Note(data.Place(name) + " was left out");
    }
  }
  builder.AddEdges(std::move(list));
  if (!Exists(raw / "node-label.npz")) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const Npz labels, Npz::Open(raw / "node-label.npz"));
  return AddNodeAttribute(labels, "node_label", "node_label", type, builder);
}

// Reads the edge type `name`, such as "author___writes___paper".
absl::StatusOr<EdgeList> ReadRelation(const Npz& indexes, const Npz& counts,
                                      const std::string& name,
                                      GraphBuilder& builder) {
  const std::vector<std::string> names = absl::StrSplit(name, "___");
  const std::string place = indexes.Place(name);
  if (names.size() != 3) {
    return Invalid(place, ": expected SOURCE___RELATION___DESTINATION");
  }
  EdgeList list = {.relation = names[1]};
  AG_ASSIGN_OR_RETURN(list.src_type, At(place, builder.FindNodeType(names[0])));
  AG_ASSIGN_OR_RETURN(list.dst_type, At(place, builder.FindNodeType(names[2])));
  AG_ASSIGN_OR_RETURN(const uint64_t edges,
                      ReadCount(counts, name, builder.job()));
  AG_RETURN_IF_ERROR(ReadEdgeIndex(indexes, name, edges, list, builder));
  return list;
}

// Reads a file that has the attribute `key` with an array for each type.
// `lists` has the edge types that `relations` names.
absl::Status ReadByType(const Path& path, std::string_view key,
                        std::span<const std::string> relations,
                        std::span<EdgeList> lists, GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const Npz npz, Npz::Open(path));
  for (const std::string& name : npz.names()) {
    if (key.starts_with("node_")) {
      AG_ASSIGN_OR_RETURN(const uint32_t type,
                          At(npz.Place(name), builder.FindNodeType(name)));
      AG_RETURN_IF_ERROR(AddNodeAttribute(npz, name, key, type, builder));
      continue;
    }
    const size_t i = std::ranges::find(relations, name) - relations.begin();
    if (i == relations.size()) {
      return Invalid(npz.Place(name), ": there is no such edge type");
    }
    AG_RETURN_IF_ERROR(AddEdgeAttribute(npz, name, key, lists[i], builder));
  }
  return absl::OkStatus();
}

absl::Status ReadHeterogeneous(const Path& raw, GraphBuilder& builder) {
  AG_ASSIGN_OR_RETURN(const Npz nodes, Npz::Open(raw / "num_nodes_dict.npz"));
  AG_ASSIGN_OR_RETURN(const Npz counts, Npz::Open(raw / "num_edges_dict.npz"));
  AG_ASSIGN_OR_RETURN(const Npz indexes,
                      Npz::Open(raw / "edge_index_dict.npz"));
  for (const std::string& name : nodes.names()) {
    AG_ASSIGN_OR_RETURN(const uint64_t count,
                        ReadCount(nodes, name, builder.job()));
    AG_RETURN_IF_ERROR(
        At(nodes.Place(name), builder.AddNodeType(name, {{count}}).status()));
  }
  std::vector<EdgeList> lists;
  for (const std::string& name : indexes.names()) {
    AG_ASSIGN_OR_RETURN(lists.emplace_back(),
                        ReadRelation(indexes, counts, name, builder));
  }
  AG_ASSIGN_OR_RETURN(std::vector<std::string> files, ListDirectory(raw));
  std::ranges::sort(files);
  for (const std::string& file : files) {
    std::string_view key =
        file == "node-label.npz" ? "node_label.npz" : std::string_view(file);
    if (!absl::ConsumeSuffix(&key, ".npz")) continue;
    absl::ConsumeSuffix(&key, "_dict");
    if (key == "edge_index" || key.starts_with("num_")) continue;
    if (key.starts_with("node_") || key.starts_with("edge_")) {
      AG_RETURN_IF_ERROR(
          ReadByType(raw / file, key, indexes.names(), lists, builder));
    } else {
      builder.Note((raw / file).native() + " was left out");
    }
  }
  for (EdgeList& list : lists) builder.AddEdges(std::move(list));
  return absl::OkStatus();
}

}  // namespace

bool IsBinaryOgb(const Path& raw) {
  return Exists(raw / "data.npz") || Exists(raw / "edge_index_dict.npz");
}

absl::Status ReadBinaryOgb(const Path& raw, GraphBuilder& builder) {
  return Exists(raw / "data.npz") ? ReadHomogeneous(raw, builder)
                                  : ReadHeterogeneous(raw, builder);
}

}  // namespace aethergraph
