#include "engine/sampling/changed_nodes.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

using Entry = ChangeJournal::Entry;
using Subject = ChangeJournal::Subject;

// Collects the nodes of one type that entries of the journal concern.
class ChangedNodes {
 public:
  ChangedNodes(const Snapshot& snapshot, const ChangedNodesQuery& query)
      : snapshot_(snapshot),
        type_(query.node_type),
        rows_only_(query.rows_only),
        all_from_(snapshot.schema().node_types[type_].count) {
    if (!query.attributes) return;
    marks_ = *query.attributes | std::views::transform(ChangeJournal::Mark) |
             std::ranges::to<std::vector>();
  }

  bool Concerns(const Entry& entry) const {
    if (marks_ && entry.attribute != 0 &&
        !std::ranges::contains(*marks_, entry.attribute)) {
      return false;
    }
    if (entry.type.kind == Kind::kNode) return entry.type.index == type_;
    if (rows_only_) return false;
    const EdgeTypeInfo& edges = snapshot_.schema().edge_types[entry.type.index];
    return edges.src == type_ || edges.dst == type_;
  }

  absl::Status Add(const Entry& entry, uint64_t id) {
    if (entry.subject == Subject::kFrom) {
      // Of an edge type, only whole attributes change this way.
      all_from_ = std::min(all_from_, id);
    } else if (entry.type.kind == Kind::kNode) {
      nodes_.push_back(id);
    } else if (entry.subject == Subject::kEnds) {
      AddEnds(entry.type.index,
              {static_cast<NodeId>(id >> 32), static_cast<NodeId>(id)});
    } else if (const std::optional<uint64_t> row =
                   snapshot_.public_ids(entry.type.index).RowOf(id)) {
      // If the edge has been deleted since, a later entry has its ends.
      AG_ASSIGN_OR_RETURN(const std::optional<EdgeEnds> ends,
                          snapshot_.FindEdge(entry.type.index, *row));
      if (ends) AddEnds(entry.type.index, *ends);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Batch> Finish(const ReadContext& context) && {
    std::erase_if(nodes_, [&](NodeId node) { return node >= all_from_; });
    std::ranges::sort(nodes_);
    nodes_.erase(std::ranges::unique(nodes_).begin(), nodes_.end());
    const uint64_t count =
        nodes_.size() + snapshot_.schema().node_types[type_].count - all_from_;
    AG_RETURN_IF_ERROR(
        context.CheckReplySize(ByteCount{count} * sizeof(int64_t)));
    BatchBuilder batch(snapshot_, context);
    AG_ASSIGN_OR_RETURN(
        const Buffer out,
        batch.Add({Kind::kNode, type_}, kResult, DType::kInt64, {count}));
    std::ranges::copy(nodes_, out.As<uint64_t>().begin());
    std::ranges::iota(out.As<uint64_t>().subspan(nodes_.size()), all_from_);
    return std::move(batch).Finish();
  }

 private:
  void AddEnds(uint32_t edge_type, EdgeEnds ends) {
    const EdgeTypeInfo& edges = snapshot_.schema().edge_types[edge_type];
    if (edges.src == type_) nodes_.push_back(ends.src);
    if (edges.dst == type_) nodes_.push_back(ends.dst);
  }

  const Snapshot& snapshot_;
  const uint32_t type_;
  const bool rows_only_;
  std::optional<std::vector<uint32_t>> marks_;  // Of the attributes that count.
  std::vector<NodeId> nodes_;
  uint64_t all_from_;  // Every node from this one on has changed.
};

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const ChangedNodesQuery& query,
                             const ReadContext& context) {
  AG_RETURN_IF_ERROR(snapshot.schema().Check({Kind::kNode, query.node_type}));
  if (query.since_epoch > snapshot.epoch()) {
    return Invalid("epoch ", query.since_epoch,
                   " has not come yet: the graph is at epoch ",
                   snapshot.epoch());
  }
  if (query.attributes && query.attributes->size() > kMaxAttributes) {
    return OverLimit("a request names at most ", kMaxAttributes, " attributes");
  }
  ChangedNodes changed(snapshot, query);
  AG_RETURN_IF_ERROR(snapshot.journal().ForEachSince(
      query.since_epoch,
      [&](const Entry& entry) { return changed.Concerns(entry); },
      [&](const Entry& entry, uint64_t id) { return changed.Add(entry, id); }));
  return std::move(changed).Finish(context);
}

}  // namespace aethergraph
