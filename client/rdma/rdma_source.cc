#include "client/rdma/rdma_source.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/wide_ids.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// For the name of each attribute that is asked for, whether it comes by RDMA. A
// sample takes a name from every type that has it or from none, so all of those
// must agree.
std::map<std::string, bool> Routes(const Schema& schema,
                                   const RdmaFeatureClient& features,
                                   const SamplingOptions& asked) {
  std::map<std::string, bool> by_rdma;
  for (const TypeId type : schema.types()) {
    for (const AttributeInfo& attribute : schema[type].attributes) {
      if (!asked.Gathers(attribute)) continue;
      by_rdma.try_emplace(attribute.name, true).first->second &=
          type.kind == Kind::kNode && !attribute.row_shape.empty() &&
          attribute.row_bytes() > 0 &&
          features.Exports(schema[type].name, attribute.name);
    }
  }
  return by_rdma;
}

class RdmaSource final : public Source {
 public:
  RdmaSource(std::shared_ptr<Source> graph,
             std::shared_ptr<RdmaFeatureClient> features, bool leave_rows)
      : graph_(std::move(graph)),
        features_(std::move(features)),
        leave_rows_(leave_rows) {}

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return graph_->Describe(cancelled);
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    const auto* sample = std::get_if<SampleQuery>(&query);
    if (sample == nullptr) return graph_->Read(query, cancelled);
    if (!graph_->sharded()) return Sample(*graph_, *sample, cancelled);
    // No row may be older than the sample, though its owner may be behind the
    // shard that samples. Where that is not sure, the rows come by gRPC.
    AG_ASSIGN_OR_RETURN(const auto pinned, graph_->PinBriefly(cancelled));
    const absl::StatusOr<bool> current = pinned->AwaitOwners(cancelled);
    if (absl::IsUnavailable(current.status())) return current.status();
    if (current.value_or(false)) {
      absl::StatusOr<Batch> batch = Sample(*pinned, *sample, cancelled);
      if (!absl::IsFailedPrecondition(batch.status())) return batch;
    }
    return graph_->Read(query, cancelled);
  }

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                    Cancelled cancelled) override {
    return graph_->Write(batch, cancelled);
  }

  absl::Status Checkpoint(Cancelled cancelled) override {
    return graph_->Checkpoint(cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    AG_ASSIGN_OR_RETURN(std::shared_ptr<Source> pinned, graph_->Pin(cancelled));
    return std::make_shared<RdmaSource>(std::move(pinned), features_,
                                        leave_rows_);
  }

  bool waits() const override { return true; }

 private:
  absl::StatusOr<Batch> Sample(Source& source, SampleQuery query,
                               Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(const Description graph, source.Describe(cancelled));
    const SamplingOptions& asked = *query.options;
    AG_RETURN_IF_ERROR(asked.Check(graph.schema));
    SamplingOptions lean = asked;
    std::vector<std::string> sampled;
    std::vector<std::string> gathered;
    for (const auto& [name, by_rdma] :
         Routes(graph.schema, *features_, asked)) {
      (by_rdma ? gathered : sampled).push_back(name);
    }
    lean.attributes = std::move(sampled);
    query.options = &lean;
    AG_ASSIGN_OR_RETURN(Batch batch, source.Read(query, cancelled));

    std::vector<int64_t> widened;
    for (uint32_t index = 0; index < graph.schema.node_types.size(); ++index) {
      const TypeId type = {Kind::kNode, index};
      const TypeInfo& info = graph.schema[type];
      for (const std::string& name : gathered) {
        const Array* const ids = batch.Find(type, kNodeIds);
        const std::optional<size_t> position = info.Find(name);
        if (ids == nullptr || !position ||
            !asked.Gathers(info.attributes[*position])) {
          continue;
        }
        if (leave_rows_) {
          Field to_gather = {type, absl::StrCat(kRowsToGather, name), false,
                             *ids};
          batch.fields.push_back(std::move(to_gather));
          continue;
        }
        AG_ASSIGN_OR_RETURN(const auto wide, WideIds(*ids, widened));
        AG_ASSIGN_OR_RETURN(
            GatheredRows rows,
            features_->Gather(wide, {name, info.name}, cancelled));
        batch.fields.push_back({type, name, true, std::move(rows.array)});
      }
    }
    return batch;
  }

  const std::shared_ptr<Source> graph_;
  const std::shared_ptr<RdmaFeatureClient> features_;
  const bool leave_rows_;
};

}  // namespace

absl::Status CheckExportsSome(const RdmaFeatureClient& features, Source& graph,
                              Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const Description described, graph.Describe(cancelled));
  if (std::ranges::any_of(Routes(described.schema, features, {}),
                          [](const auto& route) { return route.second; })) {
    return absl::OkStatus();
  }
  return Invalid(
      "the feature source exports no node attribute that the graph has, "
      "with a vector for each node");
}

absl::StatusOr<std::shared_ptr<Source>> WithRdmaFeatures(
    std::shared_ptr<Source> graph, std::shared_ptr<RdmaFeatureClient> features,
    Cancelled cancelled, bool leave_rows) {
  AG_RETURN_IF_ERROR(CheckExportsSome(*features, *graph, cancelled));
  return std::make_shared<RdmaSource>(std::move(graph), std::move(features),
                                      leave_rows);
}

}  // namespace aethergraph
