#include "engine/sampling/sampler.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/bidirectional.h"
#include "engine/sampling/link_seeds.h"

namespace aethergraph {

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
    AG_RETURN_IF_ERROR(query_.Check(schema_));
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
    memory_.nodes_.resize(schema_.node_types.size());
    memory_.edges_.resize(schema_.edge_types.size());
    const std::optional<LinkOptions>& links = options_.links;
    for (uint32_t type = 0; Edges& edges : memory_.edges_) {
      edges.chosen.Truncate(0);
      edges.hop_counts.clear();
      edges.excluded = links && links->exclude_targets
                           ? TargetsIn(schema_, query_, *links, type++)
                           : PairSet();
    }
    if (!links) {
      AG_RETURN_IF_ERROR(Plant({options_.seed_type}, {query_.seeds}));
      return query_.times.empty() ? GatherSeedTimes() : SetTimes(query_.times);
    }
    AG_ASSIGN_OR_RETURN(links_,
                        LinkSeeds::Of(snapshot_, query_, *links, context_));
    AG_RETURN_IF_ERROR(
        Plant(links->EndTypes(schema_), {links_.nodes[0], links_.nodes[1]}));
    return SetTimes(links_.times);
  }

  // Trees are numbered through the first seeds, and on through the second.
  absl::Status Plant(std::array<uint32_t, 2> types,
                     std::array<std::span<const int64_t>, 2> seeds) {
    for (uint32_t type = 0; type < schema_.node_types.size(); ++type) {
      Nodes& nodes = memory_.nodes_[type];
      std::span<const int64_t> own;
      if (type == types[1]) own = seeds[1];
      if (type == types[0]) own = seeds[0];
      std::optional<uint32_t> first_tree;
      if (options_.has_trees()) {
        first_tree = type == types[0] ? 0 : seeds[0].size();
      }
      AG_RETURN_IF_ERROR(Charge({Kind::kNode, type}, own.size()));
      AG_RETURN_IF_ERROR(
          nodes.ids.Start(schema_.node_types[type].count, own, first_tree));
      nodes.hop_counts.assign(1, own.size());
      nodes.frontier_begin = 0;
    }
    return absl::OkStatus();
  }

  absl::Status SetTimes(std::span<const int64_t> times) {
    AG_RETURN_IF_ERROR(memory_.seed_times_.Resize(times.size()));
    std::ranges::copy(times, memory_.seed_times_.data());
    return absl::OkStatus();
  }

  // Seeds that are given no times have their own.
  absl::Status GatherSeedTimes() {
    const TypeId type = options_.input_type();
    const std::optional<ColumnId> own = options_.TimeOf(schema_, type);
    if (!own) return SetTimes({});
    const std::span<const NodeId> seeds =
        memory_.nodes_[type.index].ids.nodes();
    AG_RETURN_IF_ERROR(memory_.seed_times_.Resize(seeds.size()));
    snapshot_.Gather(type, own->attribute, seeds,
                     std::as_writable_bytes(memory_.seed_times_.span()));
    return absl::OkStatus();
  }

  Nodes& OwnersOf(uint32_t type) const {
    return memory_
        .nodes_[schema_.edge_types[type].row_type(options_.direction)];
  }

  uint32_t NeighborType(uint32_t type) const {
    return schema_.edge_types[type].neighbor_type(options_.direction);
  }

  // One hop along one edge type.
  absl::Status Expand(uint32_t type, size_t hop) {
    const Nodes& from = OwnersOf(type);
    Edges& edges = memory_.edges_[type];
    const size_t begin = edges.chosen.size();
    AG_RETURN_IF_ERROR(Choose(options_.OrderOf(schema_, type), Plan(type, hop),
                              from.frontier_begin, from.hop_counts.back()));
    edges.hop_counts.push_back(edges.chosen.size() - begin);
    AG_RETURN_IF_ERROR(Charge({Kind::kEdge, type}, edges.hop_counts.back()));

    LocalIds& ids = memory_.nodes_[NeighborType(type)].ids;
    const size_t before = ids.nodes().size();
    AG_RETURN_IF_ERROR(ids.Assign(edges.chosen.neighbors.span().subspan(begin),
                                  memory_.trees_.data()));
    return Charge({Kind::kNode, NeighborType(type)},
                  ids.nodes().size() - before);
  }

  DrawPlan Plan(uint32_t type, size_t hop) const {
    const int64_t fanout = options_.fanout(type, hop);
    if (fanout == kAllNeighbors) return {.fanout = UINT64_MAX};
    return {static_cast<uint64_t>(fanout), options_.replace,
            Substream(query_.random_seed, hop, type)};
  }

  // Adds the edges of `count` nodes, from the local id `first` on, and notes
  // their trees.
  absl::Status Choose(const EdgeOrder& order, const DrawPlan& plan,
                      uint32_t first, size_t count) {
    AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
    const LocalIds& from = OwnersOf(order.type).ids;
    bool latest = false;
    if (options_.time && order.time) {
      latest = options_.time->latest;
      AG_RETURN_IF_ERROR(memory_.ranges_.Resize(count));
      for (size_t i = 0; i < count; ++i) {
        memory_.ranges_[i] = options_.time->RangeAt(
            memory_.seed_times_[from.trees()[first + i]]);
      }
    }
    Edges& edges = memory_.edges_[order.type];
    const size_t begin = edges.chosen.size();
    const auto admit = [&](ByteCount more) {
      AG_RETURN_IF_ERROR(
          context_.Admit(bytes_ + BytesEach({Kind::kEdge, order.type}) *
                                      std::min<ByteCount>(more, UINT64_MAX)));
      if (begin + more <= kMaxBatchItems) return absl::OkStatus();
      return OverLimit("a batch has at most ", kMaxBatchItems,
                       " edges of a type");
    };
    AG_RETURN_IF_ERROR(memory_.chooser_.Choose(
        {snapshot_, order, plan, latest, from.nodes().subspan(first, count),
         first, memory_.ranges_.span(), edges.excluded, admit,
         context_.cancelled},
        edges.chosen));
    if (!options_.has_trees()) return absl::OkStatus();
    const std::span<const uint32_t> owners =
        edges.chosen.owners.span().subspan(begin);
    AG_RETURN_IF_ERROR(memory_.trees_.Resize(owners.size()));
    std::ranges::transform(
        owners, memory_.trees_.data(),
        [trees = from.trees()](uint32_t owner) { return trees[owner]; });
    return absl::OkStatus();
  }

  // Replaces the type's edges with all eligible ones among the batch's nodes.
  absl::Status Induce(uint32_t type) {
    ChosenEdges& edges = memory_.edges_[type].chosen;
    bytes_ -= BytesEach({Kind::kEdge, type}) * edges.size();
    edges.Truncate(0);
    EdgeOrder order = options_.OrderOf(schema_, type);
    order.weight.reset();
    const size_t owners = OwnersOf(type).ids.nodes().size();
    for (size_t first = 0; first < owners; first += kLiveBlock) {
      const size_t begin = edges.size();
      AG_RETURN_IF_ERROR(Choose(order, {.fanout = UINT64_MAX}, first,
                                std::min(kLiveBlock, owners - first)));
      AG_RETURN_IF_ERROR(memory_.nodes_[NeighborType(type)].ids.Find(
          edges.neighbors.span().subspan(begin), memory_.trees_.data()));
      size_t kept = begin;
      for (size_t i = begin; i < edges.size(); ++i) {
        edges.Set(kept, edges, i);
        kept += edges.neighbors[i] == LocalIds::kAbsent ? 0 : 1;
      }
      edges.Truncate(kept);
      AG_RETURN_IF_ERROR(Charge({Kind::kEdge, type}, kept - begin));
    }
    return absl::OkStatus();
  }

  // Of a node or an edge in the reply, with its attributes.
  ByteCount BytesEach(TypeId type) const {
    const size_t node_arrays = options_.has_trees() ? 2 : 1;
    ByteCount each = ByteCount{sizeof(int64_t)} *
                     (type.kind == Kind::kNode ? node_arrays : 3);
    for (const AttributeInfo& attribute : schema_[type].attributes) {
      if (options_.Gathers(attribute.name)) each += attribute.row_bytes();
    }
    return each;
  }

  absl::Status Charge(TypeId type, uint64_t count) {
    return context_.Admit(bytes_ += BytesEach(type) * count);
  }

  absl::StatusOr<Batch> Finish() {
    BatchBuilder batch(snapshot_, context_);
    for (uint32_t type = 0; type < schema_.edge_types.size(); ++type) {
      if (options_.subgraph == Subgraph::kInduced) {
        AG_RETURN_IF_ERROR(Induce(type));
      }
      AG_RETURN_IF_ERROR(AddEdges(batch, type));
    }
    for (uint32_t type = 0; type < schema_.node_types.size(); ++type) {
      AG_RETURN_IF_ERROR(AddNodes(batch, type));
    }
    if (options_.links) {
      const TypeId type = options_.input_type();
      AG_RETURN_IF_ERROR(
          batch.AddIds<uint32_t>(type, kLinkSources, {links_.local_ids[0]}));
      AG_RETURN_IF_ERROR(batch.AddIds<uint32_t>(type, kLinkDestinations,
                                                {links_.local_ids[1]}));
    }
    return std::move(batch).Finish();
  }

  absl::Status AddNodes(BatchBuilder& batch, uint32_t index) {
    const TypeId type = {Kind::kNode, index};
    const Nodes& nodes = memory_.nodes_[index];
    AG_RETURN_IF_ERROR(
        batch.AddIds<uint64_t>(type, kHopCounts, {nodes.hop_counts}));
    if (options_.has_trees()) {
      std::span<const uint32_t> trees = nodes.ids.trees();
      if (options_.links) {
        AG_RETURN_IF_ERROR(memory_.trees_.Resize(trees.size()));
        std::ranges::transform(
            trees, memory_.trees_.data(),
            [links = static_cast<uint32_t>(query_.seeds.size())](
                uint32_t tree) { return tree % links; });
        trees = memory_.trees_.span();
      }
      AG_RETURN_IF_ERROR(batch.AddIds(type, kTrees, {trees}));
    }
    AG_RETURN_IF_ERROR(batch.AddIds(type, kNodeIds, {nodes.ids.nodes()}));
    return AddAttributes(batch, type, nodes.ids.nodes());
  }

  absl::Status AddEdges(BatchBuilder& batch, uint32_t index) {
    const TypeId type = {Kind::kEdge, index};
    const Edges& edges = memory_.edges_[index];
    const std::optional<uint32_t> reverse =
        options_.subgraph == Subgraph::kBidirectional ? schema_.ReverseOf(index)
                                                      : std::nullopt;
    ChosenEdges both;
    if (reverse) {
      const ChosenEdges& others = memory_.edges_[*reverse].chosen;
      AG_RETURN_IF_ERROR(Charge(type, others.size()));
      AG_ASSIGN_OR_RETURN(both,
                          WithReverses(edges.chosen, others,
                                       OwnersOf(index).ids.nodes().size()));
    } else if (options_.subgraph != Subgraph::kInduced) {
      AG_RETURN_IF_ERROR(
          batch.AddIds<uint64_t>(type, kHopCounts, {edges.hop_counts}));
    }
    const ChosenEdges& chosen = reverse ? both : edges.chosen;
    std::span<const uint32_t> src = chosen.neighbors.span();
    std::span<const uint32_t> dst = chosen.owners.span();
    if (options_.direction == Direction::kOut) std::swap(src, dst);
    AG_RETURN_IF_ERROR(batch.AddIds(type, kEdgeIndex, {src, dst}));
    // Edges that came from another type have no id in this one.
    if (reverse.value_or(index) != index) return absl::OkStatus();
    AG_RETURN_IF_ERROR(AddEdgeIds(batch, type, chosen.ids.span()));
    return AddAttributes<uint64_t>(batch, type, chosen.ids.span());
  }

  absl::Status AddEdgeIds(BatchBuilder& batch, TypeId type,
                          std::span<const uint64_t> rows) const {
    const PublicEdgeIds& ids = snapshot_.public_ids(type.index);
    if (ids.dropped == 0) return batch.AddIds(type, kEdgeIds, {rows});
    AG_ASSIGN_OR_RETURN(
        const Buffer out,
        batch.Add(type, kEdgeIds, DType::kInt64, {rows.size()}));
    const uint64_t bound = schema_.PublicIdBound(type);
    for (size_t i = 0; uint64_t& id : out.As<uint64_t>()) {
      id = ids.Of(rows[i++]);
      if (id >= bound) return Corrupt("edge id ", id, " is out of range");
    }
    return absl::OkStatus();
  }

  template <class Id>
  absl::Status AddAttributes(BatchBuilder& batch, TypeId type,
                             std::span<const Id> ids) const {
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
  LinkSeeds links_;
  ByteCount bytes_ = 0;
};

absl::StatusOr<Batch> Sampler::Sample(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context) {
  absl::StatusOr<Batch> batch = Run(*this, snapshot, query, context).Sample();
  // One outsized request does not keep its working memory for good.
  constexpr size_t kMostEdgesKept = size_t{1} << 25;
  if (std::ranges::any_of(edges_, [](const Edges& edges) {
        return edges.chosen.size() > kMostEdgesKept;
      })) {
    *this = Sampler();
  }
  return batch;
}

}  // namespace aethergraph
