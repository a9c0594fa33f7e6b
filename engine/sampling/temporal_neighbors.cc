#include "engine/sampling/temporal_neighbors.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/time_table.h"
#include "engine/sampling/hop_writer.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {
namespace {

TimeOptions TimeOptionsOf(const TemporalNeighborsQuery& query) {
  return {query.attribute, query.latest, /*inclusive=*/false};
}

absl::Status Check(const TemporalNeighborsQuery& query, const Schema& schema) {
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
  return SamplingOptions{.time = TimeOptionsOf(query)}.Check(schema);
}

absl::Status CheckSizes(const TemporalNeighborsQuery& query,
                        const ReadContext& context) {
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

// Builds the indexes that a hop needs. Returns the time table if the hop can be
// copied from that and the base alone, and otherwise null.
absl::StatusOr<const TimeTable*> PrepareHop(const Snapshot& snapshot,
                                            const EdgeOrder& order, bool latest,
                                            Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const OrderedEdges index,
                      OrderedEdges::Of(snapshot, order, cancelled));
  if (!latest || !index.stored_order || index.edges.changed() ||
      index.edges.base().num_edges() == 0) {
    return nullptr;
  }
  const absl::StatusOr<const TimeTable*> table =
      snapshot.base().topology(order.type).Times(order.direction, cancelled);
  return absl::IsResourceExhausted(table.status()) ? nullptr : table;
}

// One hop from the entries `from`.
struct Hop {
  const Snapshot& snapshot;
  const ReadContext& context;
  EdgeOrder order;
  const HopEntries& from;
  const TimeOptions& before;
  DrawPlan plan;
};

// Takes a hop with the general sampler, which serves any graph and strategy.
absl::Status TakeStep(const Hop& hop, Stepper& stepper, HopWriter& out) {
  std::vector<TimeRange> ranges(hop.from.size());
  std::ranges::transform(hop.from.times, ranges.begin(), [&](int64_t time) {
    return hop.before.RangeAt(time);
  });
  AG_RETURN_IF_ERROR(stepper.Step(
      {hop.snapshot, hop.order, hop.from.nodes, ranges, hop.before.latest},
      hop.plan, hop.context));
  AG_ASSIGN_OR_RETURN(const std::span<RowEdge> edges, stepper.AsRowEdges());
  if (hop.order.time) {
    AG_RETURN_IF_ERROR(
        stepper.values().SetTimes(hop.snapshot, *hop.order.time, edges));
  }
  const std::span<const uint32_t> owners = stepper.chosen().owners.span();
  for (size_t begin = 0, end = 0; begin < edges.size(); begin = end) {
    while (end < edges.size() && owners[end] == owners[begin]) ++end;
    const std::span<RowEdge> own = edges.subspan(begin, end - begin);
    // A row that was taken whole, or from its end, is in order already.
    if (!std::ranges::is_sorted(own)) std::ranges::sort(own);
    out.Write(hop.from.places[owners[begin]] * hop.plan.fanout, own.size(),
              [=](size_t i) { return own[own.size() - 1 - i]; });
  }
  return absl::OkStatus();
}

// Brings the first and the last of each row's `items` into the cache. A loop as
// short as this has many misses in flight. It reads the items because some
// processors drop prefetches that come this fast.
template <class T>
void LoadEnds(std::span<const T> items, std::span<const Row> rows) {
  const volatile T* const data = items.data();
  for (const Row& row : rows) {
    const uint64_t last = std::max<uint64_t>(row.first + row.degree, 1) - 1;
    [[maybe_unused]] const T first_item = data[std::min(row.first, last)];
    [[maybe_unused]] const T last_item = data[last];
  }
}

// Gives what TakeStep gives for the latest edges. Those lie side by side in
// `csr` and in `table`, so they are copied straight from there. `ids` are the
// CSR's edge ids, and are empty if those are its positions.
template <class Id>
absl::Status CopyLatest(const Hop& hop, const Csr& csr, std::span<const Id> ids,
                        const TimeTable& table, HopWriter& out) {
  const std::span<const NodeId> neighbors = csr.neighbors.As<NodeId>();
  const std::span<const int64_t> times = table.times();
  const uint64_t fanout = hop.plan.fanout;
  std::array<Row, TimeTable::kBlock> block;
  LiveRows unused;
  for (size_t first = 0; first < hop.from.size(); first += block.size()) {
    AG_RETURN_IF_ERROR(CheckCancelled(hop.context.cancelled));
    const size_t count = std::min(block.size(), hop.from.size() - first);
    const std::span<Row> rows = std::span(block).first(count);
    AG_RETURN_IF_ERROR(Adjacency(csr).Locate({&hop.from.nodes[first], count},
                                             rows.data(), unused));
    table.KeepBefore(&hop.from.times[first], rows);
    for (Row& row : rows) row = row.Last(fanout);
    LoadEnds(neighbors, rows);
    if (!ids.empty()) LoadEnds(ids, rows);
    LoadEnds(times, rows);
    for (size_t i = 0; i < count; ++i) {
      const uint64_t last = rows[i].first + rows[i].degree - 1;
      const auto edge_at = [=](size_t age) -> RowEdge {
        const uint64_t position = last - age;
        return {times[position], ids.empty() ? position : ids[position],
                neighbors[position]};
      };
      out.Write(hop.from.places[first + i] * fanout, rows[i].degree, edge_at);
    }
  }
  return absl::OkStatus();
}

absl::Status Take(const Hop& hop, Stepper& stepper, HopWriter& out) {
  if (hop.plan.fanout == 0) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const TimeTable* const table,
                      PrepareHop(hop.snapshot, hop.order, hop.before.latest,
                                 hop.context.cancelled));
  if (table == nullptr) return TakeStep(hop, stepper, out);
  AG_ASSIGN_OR_RETURN(const Adjacency edges,
                      hop.snapshot.Edges(hop.order.type, hop.order.direction));
  const Csr& csr = edges.base();
  return csr.id_bytes() == sizeof(uint32_t)
             ? CopyLatest<uint32_t>(hop, csr, csr.edge_ids.As<uint32_t>(),
                                    *table, out)
             : CopyLatest<uint64_t>(hop, csr, csr.edge_ids.As<uint64_t>(),
                                    *table, out);
}

uint32_t TypeOfHop(const TemporalNeighborsQuery& query, size_t hop) {
  return query.edge_types[hop % query.edge_types.size()];
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const TemporalNeighborsQuery& query,
                             const ReadContext& context, Stepper& stepper) {
  const Schema& schema = snapshot.schema();
  const TimeOptions before = TimeOptionsOf(query);
  const SamplingOptions options = {.time = before};
  AG_RETURN_IF_ERROR(Check(query, schema));
  AG_RETURN_IF_ERROR(CheckSizes(query, context));
  HopEntries from;
  for (size_t i = 0; i < query.nodes.size(); ++i) {
    from.Add(i, query.nodes[i], query.times[i]);
  }
  BatchBuilder batch(snapshot, context);
  uint64_t size = query.nodes.size();
  for (size_t hop = 0; hop < query.fanouts.size(); ++hop) {
    const uint32_t type = TypeOfHop(query, hop);
    const uint64_t fanout = query.fanouts[hop];
    size *= fanout;
    HopEntries reached;
    AG_ASSIGN_OR_RETURN(
        HopWriter out,
        HopWriter::Add(snapshot, type, hop, size, batch,
                       hop + 1 < query.fanouts.size() ? &reached : nullptr));
    const Hop next = {
        .snapshot = snapshot,
        .context = context,
        .order = options.OrderOf(schema, type),
        .from = from,
        .before = before,
        .plan = {fanout, false, Substream(query.random_seed, hop)}};
    AG_RETURN_IF_ERROR(Take(next, stepper, out));
    out.PadUpTo(size);
    from = std::move(reached);
  }
  return std::move(batch).Finish();
}

absl::Status PrepareIndexes(const Snapshot& snapshot,
                            const TemporalNeighborsQuery& query,
                            Cancelled cancelled) {
  const Schema& schema = snapshot.schema();
  AG_RETURN_IF_ERROR(Check(query, schema));
  const SamplingOptions options = {.time = TimeOptionsOf(query)};
  for (size_t hop = 0; hop < query.fanouts.size(); ++hop) {
    if (query.fanouts[hop] <= 0) break;
    const EdgeOrder order = options.OrderOf(schema, TypeOfHop(query, hop));
    AG_RETURN_IF_ERROR(
        PrepareHop(snapshot, order, query.latest, cancelled).status());
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
