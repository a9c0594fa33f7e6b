#include "engine/import/tables/node_index.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

Integer IntegerIdOf(const IdMap& map, uint64_t node) {
  if (map.kind() == ExternalIds::kUInt64) return map.ids.As<uint64_t>()[node];
  return map.ids.As<int64_t>()[node];
}

void AddInteger(Integer id, Texts& texts) {
  if (id > INT64_MAX) {
    texts.Add(absl::AlphaNum(static_cast<uint64_t>(id)).Piece());
  } else {
    texts.Add(absl::AlphaNum(static_cast<int64_t>(id)).Piece());
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<NodeIndex>> NodeIndex::Create(
    const NumberedNodes& nodes, uint64_t first_id, Job& job) {
  // A table by position may have this many entries for each node.
  constexpr uint64_t kSparsest = 8;
  constexpr uint64_t kIdsAtOnce = 1 << 14;
  auto index = std::make_unique<NodeIndex>();
  const IdMap& map = nodes.map;
  index->lowest_ = first_id;
  index->span_ = nodes.count;
  if (map.size() == 0) return index;
  index->is_text_ = map.kind() == ExternalIds::kText;
  if (!index->is_text_) {
    index->lowest_ = IntegerIdOf(map, 0);
    const Integer span = IntegerIdOf(map, map.size() - 1) - index->lowest_ + 1;
    if (span == map.size()) return index;
    if (span <= Integer{kSparsest} * map.size()) {
      index->span_ = span;
      AG_ASSIGN_OR_RETURN(index->table_,
                          AllocateFor<NodeId>(span, Access::kRandom));
      const std::span<NodeId> table = index->table_.As<NodeId>();
      std::ranges::fill(table, kUnknown);
      for (uint64_t node = 0; node < map.size(); ++node) {
        table[IntegerIdOf(map, node) - index->lowest_] = node;
      }
      return index;
    }
  }
  index->by_dictionary_ = true;
  AG_RETURN_IF_ERROR(
      index->dictionary_.Reserve(map.size(), map.ids.data.size()));
  job.Begin("indexing ids", map.size());
  for (uint64_t node = 0; node < map.size();) {
    Texts texts;
    for (; node < map.size() && texts.ends.size() < kIdsAtOnce; ++node) {
      if (index->is_text_) {
        AG_ASSIGN_OR_RETURN(const std::string_view id, map.IdOf(node));
        texts.Add(id);
      } else {
        AddInteger(IntegerIdOf(map, node), texts);
      }
    }
    AG_RETURN_IF_ERROR(index->dictionary_.Intern(texts).status());
    AG_RETURN_IF_ERROR(job.Advance(texts.ends.size()));
  }
  return index;
}

void NodeIndex::Lookups::AddOther(const Cell& cell) {
  const auto* whole = std::get_if<int64_t>(&cell);
  std::optional<Integer> id;
  if (whole != nullptr) {
    id = *whole;
  } else if (const auto parsed = ToInteger(cell); parsed.ok()) {
    id = *parsed;
  }
  if (index_.by_dictionary_) {
    return id ? AddInteger(*id, texts_) : texts_.Add(ToText(cell));
  }
  NodeId node = kUnknown;
  if (id && *id >= index_.lowest_ && *id - index_.lowest_ < index_.span_) {
    const uint64_t offset = *id - index_.lowest_;
    node = index_.table_.empty() ? offset : index_.table_.As<NodeId>()[offset];
  }
  if (node == kUnknown && found_.unknown++ == 0) {
    found_.first_unknown = found_.nodes.size();
    found_.first_id = ToText(cell);
  }
  found_.nodes.push_back(node);
}

NodeIndex::Lookups::Found NodeIndex::Lookups::Finish() && {
  if (!index_.by_dictionary_) return std::move(found_);
  Found found = {index_.dictionary_.Find(texts_)};
  found.unknown = std::ranges::count(found.nodes, kUnknown);
  if (found.unknown > 0) {
    found.first_unknown =
        std::ranges::find(found.nodes, kUnknown) - found.nodes.begin();
    found.first_id = texts_[found.first_unknown];
  }
  return found;
}

}  // namespace aethergraph
