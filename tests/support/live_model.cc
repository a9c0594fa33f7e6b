#include "tests/support/live_model.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

constexpr uint32_t kMirror = 2;

const char* ValueName(EntryKind kind) {
  return kind == EntryKind::kTimed ? "time" : "cost";
}

}  // namespace

LiveModel::LiveModel(EntryKind kind, uint64_t seed)
    : random_(seed), nodes_(12), types_{{kind}} {
  columns_.push_back({"x", RandomIds(nodes_.size(), 100, random_)});
  Ids src;
  Ids dst;
  Ids values;
  for (uint64_t left = random_.Below(120); left > 0; --left) {
    const Edge edge = {
        0, NextNode(), NextNode(), types_[0].next_id++,
        kind == EntryKind::kBare ? 0 : static_cast<int64_t>(random_.Below(9))};
    edges_.push_back(edge);
    src.push_back(edge.src);
    dst.push_back(edge.dst);
    values.push_back(edge.value);
  }
  base_.graph = GraphOf(nodes_.size(), src, dst);
  CHECK_OK(base_.graph.SetAttribute(kNodes, "x", Int64s(columns_[0].values)));
  if (kind != EntryKind::kBare) {
    CHECK_OK(base_.graph.SetAttribute(kEdges, ValueName(kind), Int64s(values)));
  }
}

// Often the first node that remains, so that its rows grow into trees.
int64_t LiveModel::NextNode() {
  uint64_t node = random_.Below(3) == 0 ? 0 : random_.Below(nodes_.size());
  while (nodes_[node].deleted) node = (node + 1) % nodes_.size();
  return static_cast<int64_t>(node);
}

void LiveModel::AddNode(std::string id) {
  nodes_.push_back({std::move(id)});
  for (Column& column : columns_) column.values.push_back(0);
}

LiveModel::Named LiveModel::NextNamed(size_t count, bool create) {
  Ids nodes(count);
  if (!has_id_map_ || random_.Below(2) == 0) {
    for (int64_t& node : nodes) node = NextNode();
    return {Int64s(nodes), {}, nodes};
  }
  std::vector<std::string> ids(count);
  for (size_t i = 0; i < count; ++i) {
    ids[i] = absl::StrCat("user-", random_.Below(10 + epoch_ / 4));
    nodes[i] = std::ranges::find(nodes_, ids[i], &Node::id) - nodes_.begin();
    if (std::cmp_less(nodes[i], nodes_.size())) continue;
    if (create) AddNode(ids[i]);
    if (!create) nodes[i] = -1;
  }
  return {
      {},
      External::Texts(std::vector<std::string_view>(ids.begin(), ids.end())),
      nodes};
}

std::vector<uint32_t> LiveModel::WithMirror(uint32_t type) const {
  if (type == 0 && mirrored_) return {type, kMirror};
  return {type};
}

WriteBatch LiveModel::NextBatch(uint64_t most_operations) {
  WriteBatch batch = {.key = absl::StrCat("batch ", ++epoch_)};
  for (uint64_t left = 1 + random_.Below(most_operations); left > 0;) {
    const MaybeOperation operation = NextOperation();
    if (!operation) continue;
    --left;
    tried_.insert(operation->index());
    batch.operations.push_back(*operation);
    // The ids that edges gain can be used only by a later batch.
    const auto* const add = std::get_if<AddAttribute>(&*operation);
    if ((add != nullptr && add->type.kind == Kind::kEdge) ||
        std::holds_alternative<SetReverse>(*operation)) {
      break;
    }
  }
  return batch;
}

LiveModel::MaybeOperation LiveModel::NextOperation() {
  // The mirror changes only with the first type.
  const uint32_t type = random_.Below(std::min<size_t>(types_.size(), kMirror));
  const uint64_t choice = random_.Below(40);
  if (choice < 4) return NextTypeChange();
  if (choice < 7) return NextColumnChange();
  if (choice < 9) return NextCostChange(type);
  if (choice < 12) return NextNodes();
  if (choice < 17) return NextUpdate();
  if (choice < 29) return NextInsert(type);
  if (choice < 34) return NextDelete(type);
  if (choice < 36) return NextDeleteById(type);
  return choice < 38 ? NextExpiry(type) : NextErasure();
}

LiveModel::MaybeOperation LiveModel::NextTypeChange() {
  if (!std::exchange(has_id_map_, true)) return AddIdMap{0, ExternalIds::kText};
  if (types_.size() <= kMirror) {
    types_.push_back({EntryKind::kBare});
    return AddEdgeType{0, absl::StrCat("type ", types_.size() - 1), 0};
  }
  if (!std::exchange(mirrored_, true)) {
    types_[kMirror].kind = types_[0].kind;
    return SetReverse{0, kMirror};
  }
  if (tried_.contains(Operation(AddNodeType()).index())) return std::nullopt;
  return AddNodeType{"unused"};
}

LiveModel::MaybeOperation LiveModel::NextColumnChange() {
  const std::string unused =
      absl::StrCat("a", epoch_, "-", random_.Below(1 << 20));
  const size_t position = random_.Below(columns_.size());
  Column& column = columns_[position];
  const std::string name = column.name;
  switch (random_.Below(4)) {
    case 0:
      if (columns_.size() == 3) return std::nullopt;
      columns_.push_back({unused, Ids(nodes_.size())});
      return AddAttribute{kNodes, {unused, DType::kInt64, {}}};
    case 1:
      if (columns_.size() == 1) return std::nullopt;
      columns_.erase(columns_.begin() + static_cast<ptrdiff_t>(position));
      return DropAttribute{kNodes, name};
    case 2:
      column.name = unused;
      return RenameAttribute{kNodes, name, unused};
    default:
      const Ids given =
          RandomIds(nodes_.size() - random_.Below(2), 100, random_);
      for (size_t i = 0; i < nodes_.size(); ++i) {
        column.values[i] =
            i < given.size() && !nodes_[i].deleted ? given[i] : 0;
      }
      return ReplaceAttribute{
          kNodes, {name, Int64s(given)}, /*pad=*/given.size() < nodes_.size()};
  }
}

void LiveModel::GainCost(uint32_t type) {
  types_[type].kind = EntryKind::kNumbered;
  std::ranges::stable_sort(edges_, {}, [](const Edge& edge) {
    return std::pair(edge.src, edge.dst);
  });
  for (Edge& edge : edges_) {
    if (edge.type == type && edge.id == kNoEdgeId) {
      edge.id = types_[type].next_id++;
    }
  }
}

LiveModel::MaybeOperation LiveModel::NextCostChange(uint32_t type) {
  const TypeId owner = {Kind::kEdge, type};
  if (types_[type].kind == EntryKind::kTimed) return std::nullopt;
  if (types_[type].kind == EntryKind::kBare) {
    for (const uint32_t changed : WithMirror(type)) GainCost(changed);
    return AddAttribute{owner, {"cost", DType::kInt64, {}}};
  }
  if (random_.Below(2) == 0) {
    const Ids costs = RandomIds(types_[type].next_id, 9, random_);
    for (Edge& edge : edges_) {
      if (edge.type == type) edge.value = costs[edge.id];
    }
    return ReplaceAttribute{owner, {"cost", Int64s(costs)}};
  }
  for (const uint32_t changed : WithMirror(type)) {
    types_[changed].kind = EntryKind::kBare;
    for (Edge& edge : edges_) {
      if (edge.type == changed) edge.value = 0;
    }
  }
  return DropAttribute{owner, "cost"};
}

LiveModel::MaybeOperation LiveModel::NextNodes() {
  if (const Named named = NextNamed(random_.Below(4), /*create=*/true);
      named.external) {
    return AddExternalNodes{0, named.external};
  }
  const uint64_t count = random_.Below(8);
  for (uint64_t i = 0; i < count; ++i) AddNode("");
  return AddNodes{0, count};
}

LiveModel::MaybeOperation LiveModel::NextUpdate() {
  if (!edges_.empty() && random_.Below(3) == 0) {
    Edge& edge = edges_[random_.Below(edges_.size())];
    if (types_[edge.type].kind != EntryKind::kNumbered) return std::nullopt;
    return UpdateFeatures{{Kind::kEdge, edge.type},
                          Int64s({static_cast<int64_t>(edge.id)}),
                          {"cost", Int64s({++edge.value})}};
  }
  const Named named = NextNamed(random_.Below(10), /*create=*/true);
  Column& column = columns_[random_.Below(columns_.size())];
  const Ids values = RandomIds(named.nodes.size(), 100, random_);
  const bool add = random_.Below(2) == 0;
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t& value = column.values[named.nodes[i]];
    value = values[i] + (add ? value : 0);
  }
  return UpdateFeatures{
      kNodes, named.own, {column.name, Int64s(values)}, named.external, add};
}

void LiveModel::Insert(Edge edge) {
  EdgeType& type = types_[edge.type];
  edge.id = type.kind == EntryKind::kBare ? kNoEdgeId : type.next_id++;
  const auto same = [&](const Edge& other) {
    return other.type == edge.type && other.src == edge.src &&
           other.dst == edge.dst;
  };
  if (type.kind == EntryKind::kTimed || std::ranges::none_of(edges_, same)) {
    edges_.push_back(edge);
  }
}

LiveModel::MaybeOperation LiveModel::NextInsert(uint32_t type) {
  const EntryKind kind = types_[type].kind;
  const size_t count = random_.Below(random_.Below(25) == 0 ? 400 : 20);
  const Named src = NextNamed(count, /*create=*/true);
  const Named dst = NextNamed(count, /*create=*/true);
  const Ids values =
      RandomIds(count, kind == EntryKind::kBare ? 1 : 9, random_);
  for (size_t i = 0; i < count; ++i) {
    Insert({type, src.nodes[i], dst.nodes[i], 0, values[i]});
    if (WithMirror(type).size() == 2) {
      Insert({kMirror, dst.nodes[i], src.nodes[i], 0, values[i]});
    }
  }
  InsertEdges insert = {type, src.own, dst.own, {}, src.external, dst.external};
  if (kind != EntryKind::kBare) {
    insert.attributes.push_back({ValueName(kind), Int64s(values)});
  }
  return insert;
}

LiveModel::MaybeOperation LiveModel::NextDelete(uint32_t type) {
  const size_t count = random_.Below(random_.Below(25) == 0 ? 400 : 30);
  const Named src = NextNamed(count, /*create=*/false);
  const Named dst = NextNamed(count, /*create=*/false);
  for (size_t i = 0; i < count; ++i) {
    std::erase_if(edges_, [&](const Edge& edge) {
      const auto found = std::tuple(edge.type, edge.src, edge.dst);
      return found == std::tuple(type, src.nodes[i], dst.nodes[i]) ||
             (type == 0 &&
              found == std::tuple(kMirror, dst.nodes[i], src.nodes[i]));
    });
  }
  return DeleteEdges{type, src.own, dst.own, src.external, dst.external};
}

LiveModel::MaybeOperation LiveModel::NextDeleteById(uint32_t type) {
  Ids ids;
  for (int tries = 0; tries < 8 && !edges_.empty(); ++tries) {
    const Edge edge = edges_[random_.Below(edges_.size())];
    const auto mirrors_it = [&](const Edge& other) {
      return type == 0 && other.type == kMirror && other.src == edge.dst &&
             other.dst == edge.src &&
             (types_[type].kind != EntryKind::kTimed ||
              other.value == edge.value);
    };
    // Of equal copies in the mirror, any one may go.
    if (edge.type != type || edge.id == kNoEdgeId ||
        std::ranges::count_if(edges_, mirrors_it) > 1) {
      continue;
    }
    ids.push_back(static_cast<int64_t>(edge.id));
    std::erase_if(edges_, [&](const Edge& other) {
      return (other.type == type && other.id == edge.id) || mirrors_it(other);
    });
  }
  return DeleteEdgesById{type, Int64s(ids)};
}

LiveModel::MaybeOperation LiveModel::NextExpiry(uint32_t type) {
  if (types_[type].kind != EntryKind::kTimed) return std::nullopt;
  const auto time = static_cast<int64_t>(random_.Below(5));
  std::erase_if(edges_, [&](const Edge& edge) {
    return edge.value < time &&
           std::ranges::contains(WithMirror(type), edge.type);
  });
  return DeleteEdgesBefore{type, time};
}

LiveModel::MaybeOperation LiveModel::NextErasure() {
  if (std::ranges::count(nodes_, false, &Node::deleted) < 8) {
    return std::nullopt;
  }
  const Named named = NextNamed(1 + random_.Below(2), /*create=*/false);
  for (const int64_t node : named.nodes) {
    if (node < 0) continue;
    nodes_[node] = {.deleted = true};
    for (Column& column : columns_) column.values[node] = 0;
    std::erase_if(edges_, [&](const Edge& edge) {
      return edge.src == node || edge.dst == node;
    });
  }
  return DeleteNodes{0, named.own, named.external};
}

}  // namespace aethergraph
