#include "engine/store/pending_nodes.h"

#include <utility>
#include <variant>

#include "absl/base/no_destructor.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {

const NodeDirectory& PendingNodes::Stored(uint32_t node_type) const {
  static const absl::NoDestructor<NodeDirectory> of_new_type;
  return node_type < snapshot_.schema().node_types.size()
             ? snapshot_.nodes(node_type)
             : *of_new_type;
}

void PendingNodes::Note(const Operation& operation, const Schema& schema) {
  if (const auto* add = std::get_if<AddExternalNodes>(&operation)) {
    changes_[add->node_type].lists.push_back(add->ids);
    auto& added = changes_[add->node_type].added;
    if (added.empty()) added.reserve(2 * add->ids.size());
    const uint64_t first =
        schema.node_types[add->node_type].count - add->ids.size();
    for (size_t i = 0; i < add->ids.size(); ++i) {
      added[add->ids[i]].push_back(first + i);
    }
  } else if (const auto* map = std::get_if<AddIdMap>(&operation)) {
    changes_[map->node_type].count_when_mapped =
        schema.node_types[map->node_type].count;
  } else if (const auto* erase = std::get_if<DeleteNodes>(&operation)) {
    const std::span<const uint64_t> nodes = erase->ids.As<uint64_t>();
    changes_[erase->node_type].deleted.insert(nodes.begin(), nodes.end());
  }
}

void PendingNodes::Forget(const Operation& operation) {
  if (const auto* add = std::get_if<AddExternalNodes>(&operation)) {
    auto& added = changes_[add->node_type].added;
    for (size_t i = 0; i < add->ids.size(); ++i) {
      const auto entry = added.find(add->ids[i]);
      entry->second.pop_back();
      if (entry->second.empty()) added.erase(entry);
    }
  } else if (const auto* erase = std::get_if<DeleteNodes>(&operation)) {
    for (const uint64_t node : erase->ids.As<uint64_t>()) {
      changes_[erase->node_type].deleted.erase(node);
    }
  }
}

bool PendingNodes::HasDeleted(uint32_t node_type) const {
  const std::vector<TypeInfo>& stored = snapshot_.schema().node_types;
  const auto changes = changes_.find(node_type);
  return (node_type < stored.size() && stored[node_type].deleted > 0) ||
         (changes != changes_.end() && !changes->second.deleted.empty());
}

bool PendingNodes::IsDeleted(uint32_t node_type, uint64_t node) const {
  const auto changes = changes_.find(node_type);
  return Stored(node_type).IsDeleted(node) ||
         (changes != changes_.end() && changes->second.deleted.contains(node));
}

absl::StatusOr<Array> PendingNodes::Find(uint32_t node_type,
                                         const External& ids,
                                         const Schema& schema) const {
  AG_ASSIGN_OR_RETURN(Buffer data, AllocateFor<int64_t>(ids.size()));
  const std::span<int64_t> nodes = data.As<int64_t>();
  const auto changes = changes_.find(node_type);
  const TypeInfo& info = schema.node_types[node_type];
  // Nodes that were added after the id map do not have their numbers as ids.
  const bool just_mapped = !Stored(node_type).has_id_map() &&
                           info.external_ids != ExternalIds::kNone;
  AG_RETURN_IF_ERROR(Stored(node_type).Find(
      ids, just_mapped ? changes->second.count_when_mapped : info.count,
      nodes));
  for (size_t i = 0; changes != changes_.end() && i < nodes.size(); ++i) {
    const auto& added = changes->second.added;
    const auto& deleted = changes->second.deleted;
    if (!deleted.empty() && deleted.contains(nodes[i])) nodes[i] = -1;
    if (nodes[i] >= 0) continue;
    const auto entry = added.find(ids[i]);
    if (entry != added.end() && !deleted.contains(entry->second.back())) {
      nodes[i] = entry->second.back();
    }
  }
  return Array{DType::kInt64, {nodes.size()}, std::move(data)};
}

}  // namespace aethergraph
