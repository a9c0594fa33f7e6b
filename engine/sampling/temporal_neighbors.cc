#include "engine/sampling/temporal_neighbors.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// The entries of a table that are not padding.
struct Entries {
  void Add(uint64_t place, NodeId node, const TimeRange& range) {
    places.push_back(place);
    nodes.push_back(node);
    ranges.push_back(range);
  }

  std::vector<uint64_t> places;  // In the flattened table.
  std::vector<NodeId> nodes;
  std::vector<TimeRange> ranges;  // Of the edges that each may follow.
};

absl::Status Check(const TemporalNeighborsQuery& query, const Schema& schema,
                   const SamplingOptions& options, const ReadContext& context) {
  AG_RETURN_IF_ERROR(CheckMetapath(schema, query.edge_types, Direction::kIn,
                                   query.fanouts.size(), query.nodes));
  if (query.times.size() != query.nodes.size()) {
    return Invalid("there are ", query.times.size(), " times for ",
                   query.nodes.size(), " nodes");
  }
  if (query.fanouts.size() > kMaxHops) {
    return OverLimit("there are at most ", kMaxHops, " hops");
  }
  for (const int64_t index : query.edge_types) {
    const TypeId type = {Kind::kEdge, static_cast<uint32_t>(index)};
    AG_RETURN_IF_ERROR(
        At(schema.Label(type), schema[type].Require(query.attribute).status()));
  }
  AG_RETURN_IF_ERROR(options.Check(schema));
  ByteCount entries = query.nodes.size();
  ByteCount bytes = 0;
  for (const int64_t fanout : query.fanouts) {
    if (fanout < 0 || fanout > INT32_MAX) {
      return Invalid("fanout ", fanout,
                     " is not valid: padded tables need a count");
    }
    entries *= static_cast<uint64_t>(fanout);
    AG_RETURN_IF_ERROR(
        context.CheckReplySize(bytes += entries * 3 * sizeof(int64_t)));
    if (entries <= UINT32_MAX) continue;
    return OverLimit("a hop has at most ", UINT32_MAX, " entries");
  }
  return absl::OkStatus();
}

// Puts each owner's edges in order, with the latest first.
void SortByOwner(std::span<const uint32_t> owners, std::span<RowEdge> edges) {
  for (size_t begin = 0, end = 0; begin < edges.size(); begin = end) {
    while (end < edges.size() && owners[end] == owners[begin]) ++end;
    const std::span<RowEdge> own = edges.subspan(begin, end - begin);
    // A row that was taken whole, or from its end, is in ascending order.
    std::ranges::reverse(own);
    if (std::ranges::is_sorted(own, std::greater())) continue;
    std::ranges::sort(own, std::greater());
  }
}

// Adds the padded tables of one hop: its nodes, times and edge ids.
absl::StatusOr<std::array<std::span<int64_t>, 3>> AddTables(BatchBuilder& batch,
                                                            TypeId type,
                                                            size_t hop,
                                                            uint64_t entries) {
  std::array<std::span<int64_t>, 3> tables;
  for (size_t i = 0; const std::string_view name : kTemporalTables) {
    AG_ASSIGN_OR_RETURN(
        const Buffer table,
        batch.Add(type, absl::StrCat(name, hop), DType::kInt64, {entries}));
    std::ranges::fill(tables[i++] = table.As<int64_t>(),
                      name == "time" ? 0 : -1);
  }
  return tables;
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const TemporalNeighborsQuery& query,
                             const ReadContext& context, Stepper& stepper) {
  const Schema& schema = snapshot.schema();
  const TimeOptions before = {query.attribute, query.latest, false};
  const SamplingOptions options = {.time = before};
  AG_RETURN_IF_ERROR(Check(query, schema, options, context));
  Entries from;
  for (size_t i = 0; i < query.nodes.size(); ++i) {
    from.Add(i, query.nodes[i], before.RangeAt(query.times[i]));
  }
  BatchBuilder batch(snapshot, context);
  uint64_t entries = query.nodes.size();
  for (size_t hop = 0; hop < query.fanouts.size(); ++hop) {
    const uint32_t type = query.edge_types[hop % query.edge_types.size()];
    const uint64_t fanout = query.fanouts[hop];
    const EdgeOrder order = options.OrderOf(schema, type);
    AG_RETURN_IF_ERROR(stepper.Step(
        {snapshot, order, from.nodes, from.ranges, query.latest},
        {fanout, false, Substream(query.random_seed, hop)}, context));
    AG_ASSIGN_OR_RETURN(const std::span<RowEdge> edges, stepper.AsRowEdges());
    if (order.time) {
      AG_RETURN_IF_ERROR(
          stepper.values().SetTimes(snapshot, *order.time, edges));
    }
    const std::span<const uint32_t> owners = stepper.chosen().owners.span();
    SortByOwner(owners, edges);

    AG_ASSIGN_OR_RETURN(const auto tables, AddTables(batch, {Kind::kEdge, type},
                                                     hop, entries *= fanout));
    const auto [nodes, times, ids] = tables;
    const PublicEdgeIds& public_ids = snapshot.public_ids(type);
    const bool is_last = hop + 1 == query.fanouts.size();
    Entries reached;
    for (size_t i = 0, place = 0; i < edges.size(); ++i) {
      const bool same_owner = i > 0 && owners[i] == owners[i - 1];
      place = same_owner ? place + 1 : from.places[owners[i]] * fanout;
      const RowEdge& edge = edges[i];
      nodes[place] = edge.neighbor;
      times[place] = edge.time;
      ids[place] = static_cast<int64_t>(public_ids.Of(edge.id));
      if (is_last) continue;
      reached.Add(place, edge.neighbor, before.RangeAt(edge.time));
    }
    from = std::move(reached);
  }
  return std::move(batch).Finish();
}

}  // namespace aethergraph
