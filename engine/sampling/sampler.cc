#include "engine/sampling/sampler.h"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/draw.h"

namespace aethergraph {

static_assert(Scratch<uint64_t>::kSlack >= kMaxLaneFanout);

// One call of Sample.
class Sampler::Run {
 public:
  Run(Sampler& memory, const Snapshot& snapshot, const SampleQuery& query,
      const ReadContext& context)
      : memory_(memory),
        snapshot_(snapshot),
        schema_(snapshot.schema()),
        query_(query),
        options_(*query.options),
        context_(context) {}

  absl::StatusOr<Batch> Sample() {
    AG_RETURN_IF_ERROR(Start());
    for (size_t hop = 0; hop < options_.hops(); ++hop) {
      for (uint32_t type = 0; type < schema_.edge_types.size(); ++type) {
        AG_RETURN_IF_ERROR(Expand(type, hop));
      }
      for (Nodes& nodes : memory_.nodes_) {
        nodes.frontier_begin += nodes.hop_counts.back();
        nodes.hop_counts.push_back(nodes.ids.nodes().size() -
                                   nodes.frontier_begin);
      }
    }
    return Finish();
  }

 private:
  absl::Status Start() {
    AG_RETURN_IF_ERROR(options_.Check(schema_));
    AG_RETURN_IF_ERROR(CheckIds(
        query_.seeds, schema_.node_types[options_.seed_type].count, "seed"));
    memory_.nodes_.resize(schema_.node_types.size());
    memory_.edges_.resize(schema_.edge_types.size());
    for (Edges& edges : memory_.edges_) {
      edges.ids.Truncate(0);
      edges.owners.Truncate(0);
      edges.neighbors.Truncate(0);
      edges.hop_counts.clear();
    }
    for (uint32_t type = 0; type < schema_.node_types.size(); ++type) {
      Nodes& nodes = memory_.nodes_[type];
      const auto seeds = query_.seeds.first(
          type == options_.seed_type ? query_.seeds.size() : 0);
      AG_RETURN_IF_ERROR(
          nodes.ids.Start(schema_.node_types[type].count, seeds));
      nodes.hop_counts.assign(1, seeds.size());
      nodes.frontier_begin = 0;
      AG_RETURN_IF_ERROR(Charge({Kind::kNode, type}, seeds.size()));
    }
    return absl::OkStatus();
  }

  // One hop along one edge type.
  absl::Status Expand(uint32_t type, size_t hop) {
    AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
    const EdgeTypeInfo& info = schema_.edge_types[type];
    const Nodes& from = memory_.nodes_[info.row_type(options_.direction)];
    Edges& edges = memory_.edges_[type];
    AG_ASSIGN_OR_RETURN(const Adjacency adjacency,
                        snapshot_.Edges(type, options_.direction));

    Scratch<Row>& rows = memory_.rows_;
    AG_RETURN_IF_ERROR(rows.Resize(from.hop_counts.back()));
    AG_RETURN_IF_ERROR(adjacency.Locate(
        from.ids.nodes().subspan(from.frontier_begin, rows.size()), rows.data(),
        memory_.live_rows_));

    const DrawPlan plan = Plan(type, hop);
    const size_t begin = edges.ids.size();
    AG_RETURN_IF_ERROR(MakeRoom(type, plan));
    AG_RETURN_IF_ERROR(Draw(rows.span(), plan,
                            {&edges.ids[begin], &edges.owners[begin],
                             static_cast<uint32_t>(from.frontier_begin)},
                            memory_.seen_));
    AG_RETURN_IF_ERROR(adjacency.Resolve(edges.ids.span().subspan(begin),
                                         &edges.neighbors[begin],
                                         memory_.live_rows_));
    return Number(info.neighbor_type(options_.direction),
                  edges.neighbors.span().subspan(begin));
  }

  DrawPlan Plan(uint32_t type, size_t hop) const {
    const int64_t fanout = options_.fanout(type, hop);
    if (fanout == kAllNeighbors) return {.fanout = UINT64_MAX};
    return {static_cast<uint64_t>(fanout), options_.replace,
            Substream(query_.random_seed, hop, type)};
  }

  // Grows the edge type's arrays by what `plan` will draw from the located
  // rows.
  absl::Status MakeRoom(uint32_t type, const DrawPlan& plan) {
    ByteCount count = 0;
    for (const Row& row : memory_.rows_.span()) count += plan.Take(row.degree);
    AG_RETURN_IF_ERROR(
        Charge({Kind::kEdge, type}, std::min<ByteCount>(count, UINT64_MAX)));
    Edges& edges = memory_.edges_[type];
    if (edges.ids.size() + count > kMaxBatchItems) {
      return OverLimit("a batch has at most ", kMaxBatchItems,
                       " edges of a type");
    }
    const size_t size = edges.ids.size() + count;
    edges.hop_counts.push_back(count);
    AG_RETURN_IF_ERROR(edges.owners.Resize(size));
    AG_RETURN_IF_ERROR(edges.neighbors.Resize(size));
    return edges.ids.Resize(size);
  }

  absl::Status Number(uint32_t type, std::span<NodeId> neighbors) {
    LocalIds& ids = memory_.nodes_[type].ids;
    const size_t before = ids.nodes().size();
    AG_RETURN_IF_ERROR(ids.Assign(neighbors));
    return Charge({Kind::kNode, type}, ids.nodes().size() - before);
  }

  // Counts `count` more nodes or edges, with their attributes, against the
  // limit.
  absl::Status Charge(TypeId type, uint64_t count) {
    ByteCount each =
        ByteCount{sizeof(int64_t)} * (type.kind == Kind::kNode ? 1 : 3);
    for (const AttributeInfo& attribute : schema_[type].attributes) {
      if (options_.Gathers(attribute.name)) each += attribute.row_bytes();
    }
    return context_.Admit(bytes_ += each * count);
  }

  absl::StatusOr<Batch> Finish() const {
    BatchBuilder batch(snapshot_, context_);
    for (uint32_t index = 0; const Nodes& nodes : memory_.nodes_) {
      AG_RETURN_IF_ERROR(AddType(batch, {Kind::kNode, index++}, kNodeIds,
                                 nodes.ids.nodes(), nodes.hop_counts));
    }
    for (uint32_t index = 0; const Edges& edges : memory_.edges_) {
      const TypeId type = {Kind::kEdge, index++};
      std::span<const uint32_t> src = edges.neighbors.span();
      std::span<const uint32_t> dst = edges.owners.span();
      if (options_.direction == Direction::kOut) std::swap(src, dst);
      AG_RETURN_IF_ERROR(batch.AddIds(type, kEdgeIndex, {src, dst}));
      AG_RETURN_IF_ERROR(AddType<uint64_t>(batch, type, kEdgeIds,
                                           edges.ids.span(), edges.hop_counts));
    }
    return std::move(batch).Finish();
  }

  template <class Id>
  absl::Status AddType(BatchBuilder& batch, TypeId type, std::string_view name,
                       std::span<const Id> ids,
                       std::span<const uint64_t> hop_counts) const {
    AG_RETURN_IF_ERROR(batch.AddIds(type, name, {ids}));
    AG_RETURN_IF_ERROR(batch.AddIds(type, kHopCounts, {hop_counts}));
    for (size_t i = 0; i < schema_[type].attributes.size(); ++i) {
      if (!options_.Gathers(schema_[type].attributes[i].name)) continue;
      AG_RETURN_IF_ERROR(batch.AddAttribute(type, i, ids));
    }
    return absl::OkStatus();
  }

  Sampler& memory_;
  const Snapshot& snapshot_;
  const Schema& schema_;
  const SampleQuery& query_;
  const SamplingOptions& options_;
  const ReadContext& context_;
  ByteCount bytes_ = 0;
};

absl::StatusOr<Batch> Sampler::Sample(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context) {
  absl::StatusOr<Batch> batch = Run(*this, snapshot, query, context).Sample();
  // One outsized request does not keep its working memory for good.
  constexpr size_t kMostEdgesKept = size_t{1} << 25;
  if (std::ranges::any_of(edges_, [](const Edges& edges) {
        return edges.ids.size() > kMostEdgesKept;
      })) {
    *this = Sampler();
  }
  return batch;
}

}  // namespace aethergraph
