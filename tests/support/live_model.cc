#include "tests/support/live_model.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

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

LiveModel::LiveModel(EntryKind kind, uint64_t seed)
    : kind_(kind), random_(seed) {
  columns_.push_back(RandomIds(12, 100, random_));
  Ids src;
  Ids dst;
  Ids values;
  for (uint64_t count = random_.Below(120); next_id_ < count; ++next_id_) {
    const Edge edge = {
        0, NextNode(), NextNode(), next_id_,
        kind == EntryKind::kBare ? 0 : static_cast<int64_t>(random_.Below(9))};
    edges_.push_back(edge);
    src.push_back(edge.src);
    dst.push_back(edge.dst);
    values.push_back(edge.value);
  }
  base_.graph = GraphOf(columns_[0].size(), src, dst);
  CHECK_OK(base_.graph.SetAttribute(kNodes, "x", Int64s(columns_[0])));
  if (kind != EntryKind::kBare) {
    CHECK_OK(base_.graph.SetAttribute(kEdges, ValueName(), Int64s(values)));
  }
}

// Often node 0, so that its rows grow into trees.
int64_t LiveModel::NextNode() {
  return random_.Below(3) == 0
             ? 0
             : static_cast<int64_t>(random_.Below(columns_[0].size()));
}

WriteBatch LiveModel::NextBatch() {
  WriteBatch batch = {.key = absl::StrCat("batch ", ++epoch_)};
  for (uint64_t left = 1 + random_.Below(3); left > 0; --left) {
    batch.operations.push_back(NextOperation());
  }
  return batch;
}

Operation LiveModel::NextOperation() {
  const uint64_t choice = random_.Below(20);
  if (choice == 0 && edge_types_ == 1) {
    return ++edge_types_, AddEdgeType{0, "late", 0};
  }
  if (choice == 1 && columns_.size() == 1) {
    columns_.emplace_back(columns_[0].size());
    return AddAttribute{kNodes, {"late", DType::kInt64, {}}};
  }
  if (choice < 4) {
    const uint64_t count = random_.Below(8);
    for (Ids& column : columns_) column.resize(column.size() + count);
    return AddNodes{0, count};
  }
  if (choice < 8) return NextUpdate();
  return choice < 15 ? NextInsert(random_.Below(edge_types_))
                     : NextDelete(random_.Below(edge_types_));
}

Operation LiveModel::NextInsert(uint32_t type) {
  const EntryKind kind = type == 0 ? kind_ : EntryKind::kBare;
  Ids src(random_.Below(random_.Below(25) == 0 ? 400 : 20));
  Ids dst(src.size());
  const Ids values =
      RandomIds(src.size(), kind == EntryKind::kBare ? 1 : 9, random_);
  for (size_t i = 0; i < src.size(); ++i) {
    const Edge edge = {type, src[i] = NextNode(), dst[i] = NextNode(),
                       kind == EntryKind::kBare ? kNoEdgeId : next_id_++,
                       values[i]};
    const auto same = [&](const Edge& other) {
      return other.type == type && other.src == edge.src &&
             other.dst == edge.dst;
    };
    if (kind == EntryKind::kTimed || std::ranges::none_of(edges_, same)) {
      edges_.push_back(edge);
    }
  }
  InsertEdges insert = {type, Int64s(src), Int64s(dst)};
  if (kind != EntryKind::kBare) {
    insert.attributes.push_back({ValueName(), Int64s(values)});
  }
  return insert;
}

Operation LiveModel::NextDelete(uint32_t type) {
  Ids src(random_.Below(random_.Below(25) == 0 ? 400 : 30));
  Ids dst(src.size());
  for (size_t i = 0; i < src.size(); ++i) {
    src[i] = NextNode();
    dst[i] = NextNode();
    std::erase_if(edges_, [&](const Edge& edge) {
      return edge.type == type && edge.src == src[i] && edge.dst == dst[i];
    });
  }
  return DeleteEdges{type, Int64s(src), Int64s(dst)};
}

Operation LiveModel::NextUpdate() {
  if (kind_ == EntryKind::kNumbered && !edges_.empty() &&
      random_.Below(2) == 0) {
    if (Edge& edge = edges_[random_.Below(edges_.size())]; edge.type == 0) {
      return UpdateFeatures{kEdges,
                            Int64s({static_cast<int64_t>(edge.id)}),
                            {"cost", Int64s({++edge.value})}};
    }
  }
  const size_t column = random_.Below(columns_.size());
  const Ids ids = RandomIds(random_.Below(10), columns_[0].size(), random_);
  const Ids values = RandomIds(ids.size(), 100, random_);
  for (size_t i = 0; i < ids.size(); ++i) columns_[column][ids[i]] = values[i];
  return UpdateFeatures{
      kNodes, Int64s(ids), {column == 0 ? "x" : "late", Int64s(values)}};
}

std::string LiveModel::Show() const {
  std::vector<std::string> lines;
  lines.reserve(columns_.size() + 2 * edges_.size());
  for (const Ids& column : columns_) {
    lines.push_back(absl::StrCat("column ", lines.size(), ": ",
                                 absl::StrJoin(column, " ")));
  }
  for (const Edge& edge : edges_) {
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      lines.push_back(
          Line(edge.type, direction, edge.src, edge.dst, edge.id, edge.value));
    }
  }
  return Join(epoch_, edges_.size(), lines);
}

std::string LiveModel::Show(const Snapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  std::vector<uint64_t> nodes(schema[kNodes].count);
  std::ranges::iota(nodes, 0);
  std::vector<std::string> lines(schema[kNodes].attributes.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    lines[i] =
        absl::StrCat("column ", i, ": ",
                     absl::StrJoin(Values(snapshot, kNodes, i, nodes), " "));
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
