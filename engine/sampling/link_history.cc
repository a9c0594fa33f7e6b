#include "engine/sampling/link_history.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <span>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/stepper.h"

namespace aethergraph {
namespace {

struct Link {
  auto operator<=>(const Link&) const = default;

  NodeId source;
  int64_t time;
  size_t index;  // In the query.
};

}  // namespace

// Draws the negatives of one source after another.
class LinkHistory::Drawer {
 public:
  Drawer(const Snapshot& snapshot, const SampleQuery& query, uint32_t edge_type,
         const ReadContext& context, LinkHistory& history)
      : snapshot_(snapshot),
        query_(query),
        context_(context),
        order_{edge_type, Direction::kOut},
        time_(SamplingOptions{.direction = Direction::kOut,
                              .time = query.options->time}
                  .OrderOf(snapshot.schema(), edge_type)
                  .time),
        history_(history),
        random_(Substream(query.random_seed, kMaxHops + 3)) {}

  // Draws for all the links of one source, which are in order of time.
  absl::Status DrawFor(std::span<const Link> links) {
    AG_ASSIGN_OR_RETURN(std::span<const RowEdge> edges,
                        EdgesOf(links.front().source));
    const uint32_t type = snapshot_.schema().edge_types[order_.type].dst;
    AG_RETURN_IF_ERROR(
        earlier_.Start(snapshot_.schema().node_types[type].count, {}));
    for (const auto same_time : std::views::chunk_by(
             links, [](Link a, Link b) { return a.time == b.time; })) {
      const Link& link = same_time.front();
      const auto now =
          time_ ? std::ranges::lower_bound(edges, link.time, {}, &RowEdge::time)
                : edges.end();
      AG_RETURN_IF_ERROR(AddEarlier({edges.begin(), now}));
      edges = {now, edges.end()};
      for (const RowEdge& edge : edges) {
        if (edge.time != link.time) break;
        history_.linked_.insert({link.source, edge.neighbor, link.time});
      }
      AG_RETURN_IF_ERROR(DrawAtOneTime(same_time));
    }
    return absl::OkStatus();
  }

 private:
  // Returns the source's edges in order of time, until the next call.
  absl::StatusOr<std::span<RowEdge>> EdgesOf(NodeId source) {
    AG_RETURN_IF_ERROR(
        stepper_.Step({snapshot_, order_, {&source, 1}}, kTakeAll, context_));
    AG_ASSIGN_OR_RETURN(const std::span<RowEdge> edges, stepper_.AsRowEdges());
    if (!time_) return edges;
    AG_RETURN_IF_ERROR(stepper_.values().SetTimes(snapshot_, *time_, edges));
    if (!std::ranges::is_sorted(edges, {}, &RowEdge::time)) {
      std::ranges::stable_sort(edges, {}, &RowEdge::time);
    }
    return edges;
  }

  absl::Status AddEarlier(std::span<const RowEdge> edges) {
    nodes_.resize(edges.size());
    std::ranges::transform(edges, nodes_.begin(), &RowEdge::neighbor);
    return earlier_.Assign(nodes_);
  }

  // Draws for links that have the same source and the same time.
  absl::Status DrawAtOneTime(std::span<const Link> links) {
    AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
    const auto is_linked = [&](NodeId node) {
      return history_.IsLinked(links[0].source, node, links[0].time);
    };
    std::span<const NodeId> pool = earlier_.nodes();
    // Linked nodes are usually few, so they are rejected as they are drawn. If
    // that happens often, they are removed from a copy of the pool.
    size_t rejections_left = pool.size() / 4;
    for (const Link& link : links) {
      for (size_t i = link.index;
           i < history_.drawn_.size() && !pool.empty();) {
        const NodeId node = pool[random_.Below(pool.size())];
        if (!is_linked(node)) {
          history_.drawn_[i] = node;
          i += query_.seeds.size();
        } else if (rejections_left-- == 0) {
          nodes_.clear();
          std::ranges::remove_copy_if(pool, std::back_inserter(nodes_),
                                      is_linked);
          pool = nodes_;
        }
      }
    }
    return absl::OkStatus();
  }

  const Snapshot& snapshot_;
  const SampleQuery& query_;
  const ReadContext& context_;
  const EdgeOrder order_;
  const std::optional<ColumnId> time_;  // The edges' times, if they have any.
  LinkHistory& history_;
  Random random_;
  Stepper stepper_;
  // The distinct destinations of the source's edges before the current time.
  LocalIds earlier_{LocalIds::Table::kHashed};
  std::vector<NodeId> nodes_;
};

absl::StatusOr<LinkHistory> LinkHistory::Of(const Snapshot& snapshot,
                                            const SampleQuery& query,
                                            const LinkOptions& options,
                                            uint64_t count,
                                            const ReadContext& context) {
  LinkHistory history;
  history.drawn_.resize(count);
  std::vector<Link> links;
  for (size_t i = 0; i < query.seeds.size(); ++i) {
    const auto source = static_cast<NodeId>(query.seeds[i]);
    const int64_t time = query.times.empty() ? INT64_MAX : query.times[i];
    links.push_back({source, time, i});
    history.linked_.insert(
        {source, static_cast<NodeId>(query.destinations[i]), time});
  }
  std::ranges::sort(links);
  Drawer drawer(snapshot, query, options.edge_type, context, history);
  for (const auto same_source : std::views::chunk_by(
           links, [](Link a, Link b) { return a.source == b.source; })) {
    AG_RETURN_IF_ERROR(drawer.DrawFor(same_source));
  }
  return history;
}

}  // namespace aethergraph
