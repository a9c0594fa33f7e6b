#include "client/cache/cached_source.h"

#include <map>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "client/wide_ids.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// The cache numbers the rows of a read with 32 bits.
constexpr size_t kMaxRows = UINT32_MAX;

class CachedSource final : public Source {
 public:
  CachedSource(std::shared_ptr<Source> graph,
               std::shared_ptr<FeatureCache> cache,
               std::shared_ptr<CacheStats> stats, RdmaRead rdma)
      : graph_(std::move(graph)),
        cache_(std::move(cache)),
        stats_(std::move(stats)),
        rdma_(std::move(rdma)) {}

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    AG_ASSIGN_OR_RETURN(Description graph, graph_->Describe(cancelled));
    AG_RETURN_IF_ERROR(CheckHasHistory(graph));
    return graph;
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    const auto* const sample = std::get_if<SampleQuery>(&query);
    const auto* const features = std::get_if<FeaturesQuery>(&query);
    if (!cache_->forked() && (sample != nullptr || MayBeCached(features))) {
      PinnedRows pinned(rdma_, cancelled);
      absl::StatusOr<Batch> batch =
          sample != nullptr ? Sample(*sample, pinned) : Rows(*features, pinned);
      if (batch.ok() || !pinned.lost()) return batch;
    }
    return graph_->Read(query, cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    AG_ASSIGN_OR_RETURN(std::shared_ptr<Source> pinned, graph_->Pin(cancelled));
    return WithFeatureCache(std::move(pinned), cache_, stats_, rdma_);
  }

  absl::StatusOr<WriteResult> Write(const WriteBatch&, Cancelled) override {
    return ReadOnly();
  }
  absl::Status Checkpoint(Cancelled) override { return ReadOnly(); }

  bool waits() const override { return rdma_ != nullptr || graph_->waits(); }

 private:
  static bool MayBeCached(const FeaturesQuery* query) {
    return query != nullptr && query->type.kind == Kind::kNode &&
           query->zeros_for_deleted_nodes && !query->overwritten_only &&
           query->ids.size() <= kMaxRows;
  }

  absl::StatusOr<Batch> Sample(SampleQuery query, PinnedRows& pinned) {
    AG_RETURN_IF_ERROR(pinned.Pin(*graph_));
    const Schema& schema = pinned.graph().schema;
    const SamplingOptions& asked = *query.options;
    AG_RETURN_IF_ERROR(asked.Check(schema));
    const std::set<std::string> cacheable = CachedAttributes(schema);
    std::vector<ColumnId> cached;
    std::set<std::string> sampled;
    for (const TypeId type : schema.types()) {
      for (size_t i = 0; i < schema[type].attributes.size(); ++i) {
        const std::string& name = schema[type].attributes[i].name;
        if (!asked.Gathers(schema[type].attributes[i])) continue;
        if (cacheable.contains(name)) {
          cached.push_back({type, i});
        } else {
          sampled.insert(name);
        }
      }
    }
    if (cached.empty()) return pinned.Read(query);
    SamplingOptions lean = asked;
    lean.attributes.emplace(sampled.begin(), sampled.end());
    query.options = &lean;
    AG_ASSIGN_OR_RETURN(Batch batch, pinned.Read(query));
    std::vector<FeatureCache::Request> requests;
    std::map<uint32_t, std::vector<int64_t>> widened;  // By node type.
    for (const ColumnId column : cached) {
      const Array* const nodes = batch.Find(column.type, kNodeIds);
      if (nodes == nullptr) continue;
      // The columns of a type are adjacent, and share its ids.
      if (!requests.empty() && requests.back().column.type == column.type) {
        requests.push_back({column, requests.back().ids});
        continue;
      }
      AG_ASSIGN_OR_RETURN(const auto ids,
                          WideIds(*nodes, widened[column.type.index]));
      AG_RETURN_IF_ERROR(CheckIds(ids, schema[column.type].count, "node"));
      requests.push_back({column, ids});
    }
    AG_RETURN_IF_ERROR(cache_->Fill(requests, pinned, batch, *stats_));
    return batch;
  }

  absl::StatusOr<Batch> Rows(const FeaturesQuery& query, PinnedRows& pinned) {
    AG_RETURN_IF_ERROR(pinned.Pin(*graph_));
    const Schema& schema = pinned.graph().schema;
    AG_RETURN_IF_ERROR(schema.Check(query.type));
    AG_ASSIGN_OR_RETURN(const size_t attribute,
                        schema[query.type].Require(query.name));
    if (!CachedAttributes(schema).contains(std::string(query.name))) {
      return pinned.Read(query);
    }
    AG_RETURN_IF_ERROR(CheckIds(query.ids, schema[query.type].count, "node"));
    const FeatureCache::Request request = {{query.type, attribute}, query.ids};
    Batch batch = {.epoch = pinned.graph().epoch};
    AG_RETURN_IF_ERROR(cache_->Fill({&request, 1}, pinned, batch, *stats_));
    return batch;
  }

  const std::shared_ptr<Source> graph_;
  const std::shared_ptr<FeatureCache> cache_;
  const std::shared_ptr<CacheStats> stats_;
  const RdmaRead rdma_;
};

}  // namespace

std::set<std::string> CachedAttributes(const Schema& schema) {
  std::set<std::string> names;
  std::set<std::string> barred;
  for (const TypeId type : schema.types()) {
    for (const AttributeInfo& attribute : schema[type].attributes) {
      if (type.kind == Kind::kEdge || attribute.row_bytes() == 0) {
        barred.insert(attribute.name);
      } else if (!attribute.row_shape.empty()) {
        names.insert(attribute.name);
      }
    }
  }
  for (const std::string& name : barred) names.erase(name);
  return names;
}

std::shared_ptr<Source> WithFeatureCache(std::shared_ptr<Source> graph,
                                         std::shared_ptr<FeatureCache> cache,
                                         std::shared_ptr<CacheStats> stats,
                                         RdmaRead rdma) {
  return std::make_shared<CachedSource>(std::move(graph), std::move(cache),
                                        std::move(stats), std::move(rdma));
}

}  // namespace aethergraph
