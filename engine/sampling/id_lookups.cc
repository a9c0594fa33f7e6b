#include "engine/sampling/id_lookups.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/graph/node_directory.h"

namespace aethergraph {
namespace {

absl::Status CheckHasIdMap(const Schema& schema, TypeId type) {
  AG_RETURN_IF_ERROR(schema.Check(type));
  if (schema[type].external_ids != ExternalIds::kNone) return absl::OkStatus();
  return Invalid(schema.Label(type), " has no id map");
}

// Returns the query's ids in the form that the type's id map holds.
absl::StatusOr<External> StoredIds(const Schema& schema,
                                   const NodesQuery& query) {
  if (query.external) return query.external.AsStoredIn(schema, query.node_type);
  const TypeId type = {Kind::kNode, query.node_type};
  AG_RETURN_IF_ERROR(CheckHasIdMap(schema, type));
  const bool is_text = schema[type].external_ids == ExternalIds::kText;
  if (is_text ? !query.numbers.empty() : !query.texts.empty()) {
    return Invalid("the external ids of ", schema.Label(type), " are ",
                   is_text ? "strings" : "integers");
  }
  return is_text ? External::Texts(query.texts)
                 : External::Numbers(query.numbers);
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const ExternalIdsQuery& query,
                             const ReadContext& context) {
  const Schema& schema = snapshot.schema();
  const TypeId type = {Kind::kNode, query.node_type};
  AG_RETURN_IF_ERROR(CheckHasIdMap(schema, type));
  AG_RETURN_IF_ERROR(CheckIds(query.nodes, schema[type].count, "node"));
  const NodeDirectory& directory = snapshot.nodes(type.index);
  const bool is_text = schema[type].external_ids == ExternalIds::kText;
  const size_t count = query.nodes.size();
  std::vector<std::optional<std::string_view>> found(count);
  uint64_t size = 0;
  for (size_t i = 0; i < count; ++i) {
    AG_ASSIGN_OR_RETURN(found[i], directory.IdOf(query.nodes[i]));
    size += is_text ? found[i].value_or("").size() : sizeof(int64_t);
    if (found[i] || query.allow_missing) continue;
    return OutOfRange("node ", query.nodes[i], " has no external id: ",
                      directory.IsDeleted(query.nodes[i])
                          ? "it has been deleted"
                          : "it was added after the import, without one");
  }
  const size_t num_texts = is_text ? count : 0;
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{num_texts} * sizeof(int64_t) + size));
  BatchBuilder batch(snapshot, context);
  const DType dtype = IdMap::Empty(schema[type].external_ids).ids.dtype;
  AG_ASSIGN_OR_RETURN(const Buffer ids,
                      batch.Add(type, kResult, dtype, {size / SizeOf(dtype)}));
  AG_ASSIGN_OR_RETURN(const Buffer ends,
                      batch.Add(type, kEnds, DType::kInt64, {num_texts}));
  constexpr std::string_view kZero("\0\0\0\0\0\0\0\0", sizeof(int64_t));
  for (uint64_t i = 0, end = 0; i < count; ++i) {
    const std::string_view id = found[i].value_or(is_text ? "" : kZero);
    std::ranges::copy(id, ids.As<char>().data() + end);
    end += id.size();
    if (is_text) ends.As<uint64_t>()[i] = end;
  }
  if (query.allow_missing) {
    AG_ASSIGN_OR_RETURN(const Buffer has_id,
                        batch.Add(type, kHasId, DType::kBool, {count}));
    for (size_t i = 0; i < count; ++i) {
      has_id.As<bool>()[i] = found[i].has_value();
    }
  }
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot, const NodesQuery& query,
                             const ReadContext& context) {
  const Schema& schema = snapshot.schema();
  const TypeId type = {Kind::kNode, query.node_type};
  AG_ASSIGN_OR_RETURN(const External ids, StoredIds(schema, query));
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{ids.size()} * sizeof(int64_t)));
  // Finding reads back what it writes, so it cannot use the reply's memory.
  std::vector<int64_t> nodes(ids.size());
  AG_RETURN_IF_ERROR(
      snapshot.nodes(type.index).Find(ids, schema[type].count, nodes));
  const auto unknown = std::ranges::find(nodes, -1);
  if (query.external && unknown != nodes.end()) {
    return NoSuchNode(schema, type.index, ids, unknown - nodes.begin());
  }
  BatchBuilder batch(snapshot, context);
  AG_ASSIGN_OR_RETURN(const Buffer out,
                      batch.Add(type, kResult, DType::kInt64, {nodes.size()}));
  std::ranges::copy(nodes, out.As<int64_t>().begin());
  return std::move(batch).Finish();
}

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const DeletedNodesQuery& query,
                             const ReadContext& context) {
  const TypeId type = {Kind::kNode, query.node_type};
  AG_RETURN_IF_ERROR(snapshot.schema().Check(type));
  const TypeInfo& info = snapshot.schema()[type];
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{info.deleted} * sizeof(int64_t)));
  BatchBuilder batch(snapshot, context);
  AG_ASSIGN_OR_RETURN(const Buffer out,
                      batch.Add(type, kResult, DType::kInt64, {info.deleted}));
  const NodeDirectory& directory = snapshot.nodes(type.index);
  for (uint64_t node = 0, found = 0; found < info.deleted; ++node) {
    if (directory.IsDeleted(node)) out.As<uint64_t>()[found++] = node;
  }
  return std::move(batch).Finish();
}

}  // namespace aethergraph
