#include "client/loader/inputs.h"

#include <algorithm>
#include <concepts>
#include <deque>
#include <functional>
#include <string>
#include <variant>

#include "engine/base/fields.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Returns the values at `positions`, or nothing if there are no values.
absl::StatusOr<std::vector<int64_t>> Pick(std::span<const int64_t> values,
                                          std::span<const int64_t> positions) {
  std::vector<int64_t> picked(values.empty() ? 0 : positions.size());
  for (size_t i = 0; i < picked.size(); ++i) {
    if (static_cast<uint64_t>(positions[i]) >= values.size()) {
      return OutOfRange("input ", positions[i], " is out of range: there are ",
                        values.size());
    }
    picked[i] = values[positions[i]];
  }
  return picked;
}

absl::StatusOr<Batch> WithInputIds(Batch batch, TypeId type,
                                   std::span<const int64_t> positions) {
  AG_ASSIGN_OR_RETURN(const Buffer ids, CopyOf(std::as_bytes(positions)));
  batch.fields.push_back({.type = type,
                          .name = std::string(kInputIds),
                          .array = {DType::kInt64, {positions.size()}, ids}});
  return batch;
}

// Returns the query's member of that name and type, or null if it has none.
template <class T>
T* MemberOf(Query& query, std::string_view wanted) {
  T* found = nullptr;
  const auto look = [&]<class Member>(std::string_view name, Member& member) {
    if constexpr (std::same_as<Member, T>) {
      if (name == wanted) found = &member;
    }
    return absl::OkStatus();
  };
  std::visit(
      [&]<class Typed>(Typed& typed) {
        if constexpr (HasFields<Typed>) ForEachField(typed, look).IgnoreError();
      },
      query);
  return found;
}

absl::StatusOr<std::span<const int64_t>*> ArrayOf(Query& query,
                                                  std::string_view name) {
  if (auto* const array = MemberOf<std::span<const int64_t>>(query, name)) {
    return array;
  }
  return Invalid("the query ", AlternativeName(query), " has no array ",
                 Quote(name));
}

}  // namespace

absl::StatusOr<NodeWeights> NodeWeights::Of(std::span<const double> weights) {
  NodeWeights result;
  result.sums_.resize(weights.size() + 1);
  AG_RETURN_IF_ERROR(CheckWeights(weights, "node", std::identity()));
  WeightScale::Of(weights).Sum(weights, result.sums_.data());
  if (result.sums_.back() == 0) return Invalid("no node has a positive weight");
  for (size_t node = 0; node < weights.size(); ++node) {
    if (weights[node] > 0) continue;
    result.barred_.resize(node / 8 + 1);
    result.barred_.back() =
        static_cast<char>(result.barred_.back() | 1 << node % 8);
  }
  return result;
}

absl::Status NodeWeights::Check(uint64_t num_nodes) const {
  if (sums_.empty() || sums_.size() == num_nodes + 1) return absl::OkStatus();
  return Invalid("negative sampling has ", sums_.size() - 1, " weights for ",
                 num_nodes, " nodes");
}

std::vector<int64_t> NodeWeights::Candidates(uint64_t negatives,
                                             uint64_t random_seed) const {
  if (sums_.empty()) return {};
  // The spare ones stand in for those that are rejected.
  constexpr uint64_t kSpare = 4096;
  constexpr uint64_t kMost = uint64_t{1} << 24;
  std::vector<int64_t> nodes(std::min(negatives, kMost) + kSpare);
  Random random(random_seed);
  std::ranges::generate(
      nodes, [&] { return FindWeighted(sums_, random.Below(sums_.back())); });
  return nodes;
}

absl::Status Inputs::Check(const SamplingOptions& options,
                           const Schema& schema) const {
  AG_RETURN_IF_ERROR(
      (SampleQuery{&options, seeds, 0, destinations, times}.Check(schema)));
  if (!options.links) return absl::OkStatus();
  const auto [src, dst] = options.links->EndTypes(schema);
  AG_RETURN_IF_ERROR(source_weights.Check(schema.node_types[src].count));
  return destination_weights.Check(schema.node_types[dst].count);
}

absl::StatusOr<Batch> Inputs::Sample(Source& source,
                                     const SamplingOptions& options,
                                     std::span<const int64_t> positions,
                                     uint64_t random_seed,
                                     Cancelled cancelled) const {
  AG_ASSIGN_OR_RETURN(const auto own_seeds, Pick(seeds, positions));
  AG_ASSIGN_OR_RETURN(const auto own_destinations,
                      Pick(destinations, positions));
  AG_ASSIGN_OR_RETURN(const auto own_times, Pick(times, positions));
  const uint64_t negatives =
      options.links ? options.links->NegativesFor(positions.size()) : 0;
  // Only times and `strict` can rule out every candidate.
  const bool may_run_out =
      options.links && (options.time || options.links->strict);
  AG_ASSIGN_OR_RETURN(
      Batch batch,
      source.Read(
          SampleQuery{&options, own_seeds, random_seed, own_destinations,
                      own_times,
                      source_weights.Candidates(
                          negatives, Substream(random_seed, kMaxHops + 1)),
                      destination_weights.Candidates(
                          negatives, Substream(random_seed, kMaxHops + 2)),
                      may_run_out ? source_weights.barred() : "",
                      may_run_out ? destination_weights.barred() : ""},
          cancelled));
  return WithInputIds(std::move(batch), options.input_type(), positions);
}

absl::StatusOr<size_t> QueryInputs::Count() const {
  if (query == nullptr || per_input.empty()) {
    return Invalid("give a query, and the name of an array of it");
  }
  Query whole = *query;
  AG_ASSIGN_OR_RETURN(const auto* first, ArrayOf(whole, per_input.front()));
  for (const std::string& name : per_input) {
    AG_ASSIGN_OR_RETURN(const auto* array, ArrayOf(whole, name));
    if (array->size() == first->size()) continue;
    return Invalid(Quote(name), " has ", array->size(), " entries for ",
                   first->size(), " inputs");
  }
  return first->size();
}

absl::StatusOr<Batch> QueryInputs::Read(Source& source,
                                        std::span<const int64_t> positions,
                                        uint64_t random_seed,
                                        Cancelled cancelled) const {
  Query whole = *query;
  Query part = whole;
  std::deque<std::vector<int64_t>> picked;
  for (const std::string& name : per_input) {
    AG_ASSIGN_OR_RETURN(const auto* all, ArrayOf(whole, name));
    AG_ASSIGN_OR_RETURN(auto* own, ArrayOf(part, name));
    AG_ASSIGN_OR_RETURN(picked.emplace_back(), Pick(*all, positions));
    *own = picked.back();
  }
  if (auto* const seed = MemberOf<uint64_t>(part, "random_seed")) {
    *seed = random_seed;
  }
  AG_ASSIGN_OR_RETURN(Batch batch, source.Read(part, cancelled));
  return WithInputIds(std::move(batch), TypeId(), positions);
}

}  // namespace aethergraph
