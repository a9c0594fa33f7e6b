#include "engine/sampling/id_lookups.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Returns the id map of a node type, or an error if the type has none.
absl::StatusOr<const IdMap*> IdMapOf(const Snapshot& snapshot, TypeId type) {
  AG_RETURN_IF_ERROR(snapshot.schema().Check(type));
  if (snapshot.schema()[type].external_ids != ExternalIds::kNone) {
    return &snapshot.base().id_map(type.index);
  }
  return Invalid(snapshot.schema().Label(type), " has no id map");
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const ExternalIdsQuery& query,
                             const ReadContext& context) {
  const TypeId type = {Kind::kNode, query.node_type};
  AG_ASSIGN_OR_RETURN(const IdMap* map, IdMapOf(snapshot, type));
  AG_RETURN_IF_ERROR(
      CheckIds(query.nodes, snapshot.schema()[type].count, "node"));
  uint64_t size = 0;
  for (const int64_t node : query.nodes) {
    AG_ASSIGN_OR_RETURN(const bool has_id, map->HasId(node));
    if (!has_id) {
      return OutOfRange("node ", node,
                        " has no external id: it was added after the import");
    }
    AG_ASSIGN_OR_RETURN(const std::string_view id, map->IdOf(node));
    size += id.size();
  }
  const size_t num_texts =
      map->kind() == ExternalIds::kText ? query.nodes.size() : 0;
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{num_texts} * sizeof(int64_t) + size));
  BatchBuilder batch(snapshot, context);
  const DType dtype = map->ids.dtype;
  AG_ASSIGN_OR_RETURN(const Buffer ids,
                      batch.Add(type, kResult, dtype, {size / SizeOf(dtype)}));
  AG_ASSIGN_OR_RETURN(const Buffer ends,
                      batch.Add(type, kEnds, DType::kInt64, {num_texts}));
  for (uint64_t i = 0, end = 0; i < query.nodes.size(); ++i) {
    AG_ASSIGN_OR_RETURN(const std::string_view id, map->IdOf(query.nodes[i]));
    std::ranges::copy(id, ids.As<char>().data() + end);
    end += id.size();
    if (num_texts > 0) ends.As<uint64_t>()[i] = end;
  }
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot, const NodesQuery& query,
                             const ReadContext& context) {
  constexpr size_t kIdsPerCancelCheck = 4096;
  const TypeId type = {Kind::kNode, query.node_type};
  AG_ASSIGN_OR_RETURN(const IdMap* map, IdMapOf(snapshot, type));
  const bool is_text = map->kind() == ExternalIds::kText;
  if (is_text ? !query.numbers.empty() : !query.texts.empty()) {
    return Invalid("the external ids of ", snapshot.schema().Label(type),
                   " are ", is_text ? "strings" : "integers");
  }
  const size_t count = query.numbers.size() + query.texts.size();
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{count} * sizeof(int64_t)));
  BatchBuilder batch(snapshot, context);
  AG_ASSIGN_OR_RETURN(const Buffer out,
                      batch.Add(type, kResult, DType::kInt64, {count}));
  for (size_t i = 0; i < count; ++i) {
    if (i % kIdsPerCancelCheck == 0) {
      AG_RETURN_IF_ERROR(CheckCancelled(context.cancelled));
    }
    AG_ASSIGN_OR_RETURN(
        const std::optional<NodeId> node,
        map->Find(is_text ? query.texts[i]
                          : std::string_view(reinterpret_cast<const char*>(
                                                 &query.numbers[i]),
                                             sizeof(int64_t))));
    out.As<int64_t>()[i] = node ? int64_t{*node} : -1;
  }
  return std::move(batch).Finish();
}

}  // namespace aethergraph
