// The methods of LiveModel that describe a graph as text.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"

namespace aethergraph {
namespace {

std::string NodeLine(uint64_t node, std::string_view what) {
  return absl::StrCat("node ", node, ": ", what);
}

std::string Line(uint32_t type, Direction direction, int64_t src, int64_t dst,
                 uint64_t id, int64_t value) {
  return absl::StrCat(type, direction == Direction::kIn ? " in " : " out ", src,
                      ">", dst, " #", static_cast<int64_t>(id), "=", value);
}

std::string Join(uint64_t epoch, uint64_t edges,
                 std::vector<std::string> lines) {
  std::ranges::sort(lines);
  return absl::StrCat("epoch ", epoch, ", ", edges, " edges\n",
                      absl::StrJoin(lines, "\n"));
}

Ids Values(const Snapshot& snapshot, TypeId type, size_t attribute,
           std::span<const uint64_t> ids) {
  Ids values(ids.size());
  snapshot.Gather(type, attribute, ids,
                  std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace

std::string LiveModel::Show() const {
  std::vector<std::string> lines;
  lines.reserve(columns_.size() + 2 * edges_.size());
  for (const auto& [name, values] : columns_) {
    lines.push_back(
        absl::StrCat("column ", name, ": ", absl::StrJoin(values, " ")));
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i].deleted) lines.push_back(NodeLine(i, "deleted"));
    if (!nodes_[i].id.empty()) lines.push_back(NodeLine(i, nodes_[i].id));
  }
  for (const Edge& edge : edges_) {
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      lines.push_back(
          Line(edge.type, direction, edge.src, edge.dst, edge.id, edge.value));
    }
  }
  return Join(epoch_, edges_.size(), lines);
}

std::vector<std::string> LiveModel::ShowEachNode() const {
  std::vector<std::string> shown(nodes_.size());
  for (size_t i = 0; i < shown.size(); ++i) {
    if (nodes_[i].deleted) shown[i] = "deleted";
    // A new attribute of zeros changes no node.
    for (const auto& [name, values] : columns_) {
      if (values[i] != 0) absl::StrAppend(&shown[i], name, "=", values[i], " ");
    }
  }
  std::vector<std::tuple<int64_t, int64_t, uint32_t, int64_t>> edges;
  edges.reserve(edges_.size());
  for (const Edge& edge : edges_) {
    edges.emplace_back(edge.src, edge.dst, edge.type, edge.value);
  }
  std::ranges::sort(edges);
  for (const auto& [src, dst, type, value] : edges) {
    for (const int64_t end : {src, dst}) {
      shown[end] += Line(type, Direction::kOut, src, dst, 0, value);
    }
  }
  return shown;
}

std::string LiveModel::Show(const Snapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  std::vector<uint64_t> nodes(schema[kNodes].count);
  std::ranges::iota(nodes, 0);
  std::vector<std::string> lines(schema[kNodes].attributes.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    lines[i] =
        absl::StrCat("column ", schema[kNodes].attributes[i].name, ": ",
                     absl::StrJoin(Values(snapshot, kNodes, i, nodes), " "));
  }
  for (const uint64_t node : nodes) {
    const NodeDirectory& directory = snapshot.nodes(0);
    if (directory.IsDeleted(node)) lines.push_back(NodeLine(node, "deleted"));
    if (!directory.has_id_map()) continue;
    if (const auto id = Must(directory.IdOf(node))) {
      int64_t found = -1;
      CHECK_OK(
          directory.Find(External::Texts({*id}), nodes.size(), {&found, 1}));
      lines.push_back(NodeLine(found, *id));
    }
  }
  uint64_t count = 0;
  LiveRows live;
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    count += schema.edge_types[type].count;
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      const Adjacency edges = Must(snapshot.Edges(type, direction));
      for (const NodeId node : nodes) {
        Row row;
        CHECK_OK(edges.Locate({&node, 1}, &row, live));
        std::vector<uint64_t> ids(row.degree);
        std::vector<NodeId> others(row.degree);
        std::ranges::iota(ids, row.first);
        CHECK_OK(edges.Resolve(ids, others.data(), live));
        const Ids values = schema.edge_types[type].attributes.empty()
                               ? Ids(ids.size())
                               : Values(snapshot, {Kind::kEdge, type}, 0, ids);
        const bool in = direction == Direction::kIn;
        for (size_t i = 0; i < ids.size(); ++i) {
          lines.push_back(Line(
              type, direction, in ? others[i] : node, in ? node : others[i],
              snapshot.public_ids(type).Of(ids[i]), values[i]));
        }
      }
    }
  }
  return Join(snapshot.epoch(), count, lines);
}

}  // namespace aethergraph
