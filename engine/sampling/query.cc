#include "engine/sampling/query.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "engine/base/status.h"
#include "engine/sampling/method_checks.h"

namespace aethergraph {
namespace {

absl::Status CheckFanouts(const std::vector<std::vector<int64_t>>& fanouts,
                          const Schema& schema) {
  const size_t types = std::max<size_t>(1, schema.edge_types.size());
  if (fanouts.size() > types &&
      (fanouts.size() > types + 1 || !fanouts.back().empty())) {
    return Invalid("there are fanouts for ", fanouts.size(),
                   " edge types, but the graph has ", schema.edge_types.size());
  }
  uint32_t first = 0;  // The first type that has any hops.
  for (uint32_t type = 0; type < fanouts.size(); ++type) {
    const std::vector<int64_t>& hops = fanouts[type];
    if (hops.size() > kMaxHops) {
      return OverLimit(hops.size(), " hops are over the limit of ", kMaxHops);
    }
    if (fanouts[first].empty()) first = type;
    if (!hops.empty() && hops.size() != fanouts[first].size()) {
      return Invalid(
          schema.Label({Kind::kEdge, first}), " has ", fanouts[first].size(),
          " hops but ", schema.Label({Kind::kEdge, type}), " has ", hops.size(),
          ": the number of hops must be the same across all edge types");
    }
    for (const int64_t fanout : hops) {
      if (fanout >= kAllNeighbors) continue;
      return Invalid("fanout ", fanout,
                     " is not valid: give a count, or -1 for all neighbors");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAttribute(const std::string& name, const Schema& schema,
                            TypeId input_type) {
  const auto has_it = [&](const TypeInfo& type) {
    return type.Find(name).has_value();
  };
  if (std::ranges::any_of(schema.edge_types, has_it) ||
      std::ranges::any_of(schema.node_types, has_it)) {
    return absl::OkStatus();
  }
  return schema[input_type].Require(name).status();
}

// Returns whether nodes or edges have the attribute. It is an error if both or
// neither do, or if a row is not a single number.
absl::StatusOr<Kind> KindOfScalar(const Schema& schema, std::string_view role,
                                  const std::string& name,
                                  std::optional<DType> dtype) {
  std::optional<Kind> kind;
  for (const TypeId type : schema.types()) {
    const std::optional<size_t> index = schema[type].Find(name);
    if (!index) continue;
    const AttributeInfo& info = schema[type].attributes[*index];
    if (!info.row_shape.empty() || dtype.value_or(info.dtype) != info.dtype) {
      return Invalid("the ", role, " attribute ", Quote(name), " of ",
                     schema.Label(type), " must be one ",
                     dtype ? NameOf(*dtype) : "number", " a row, not ",
                     info.RowLabel());
    }
    if (kind.value_or(type.kind) != type.kind) {
      return Invalid("both nodes and edges have the ", role, " attribute ",
                     Quote(name),
                     ": it must not be both node-level and edge-level");
    }
    kind = type.kind;
  }
  if (kind) return *kind;
  return Invalid("no node or edge has the ", role, " attribute ", Quote(name),
                 ": it is neither a node-level or edge-level attribute");
}

absl::Status CheckNegatives(const SamplingOptions& options,
                            const LinkOptions& links, const Schema& schema) {
  const bool fixed = links.pool == NegativePool::kFixed;
  const bool historical = links.pool == NegativePool::kHistorical;
  if (!std::isfinite(links.amount) || links.amount <= 0 ||
      ((links.negatives == Negatives::kTriplet || fixed) &&
       links.amount != std::ceil(links.amount))) {
    return Invalid(
        "the amount of negatives must be positive, and whole for triplets and "
        "fixed ones, not ",
        links.amount);
  }
  if (links.pool != NegativePool::kDefault &&
      links.negatives == Negatives::kNone) {
    return Invalid("a pool of negatives needs binary or triplet negatives");
  }
  if (links.strict && (fixed || historical)) {
    return Invalid(
        fixed ? "fixed" : "historical",
        " negatives cannot be strict: they may be edges of the graph");
  }
  if (historical && links.end_types) {
    return Invalid(
        "historical negatives need links of an edge type that the graph has");
  }
  if (links.pool == NegativePool::kAppeared && !options.time) {
    return Invalid("negatives that have appeared need a time attribute");
  }
  if (!links.end_types) return absl::OkStatus();
  if (links.strict || links.exclude_targets) {
    return Invalid(
        "strict negatives and excluding targets need links of an edge type "
        "that the graph has");
  }
  return schema.Check({Kind::kNode, links.end_types->back()});
}

absl::Status CheckModes(const SamplingOptions& options, const Schema& schema) {
  if (const std::optional<TimeOptions>& time = options.time) {
    AG_RETURN_IF_ERROR(
        KindOfScalar(schema, "time", time->attribute, DType::kInt64).status());
    if (time->window.value_or(0) < 0) {
      return Invalid("the time window must not be negative");
    }
  }
  if (const std::optional<std::string>& name = options.weight_attribute) {
    AG_ASSIGN_OR_RETURN(const Kind kind,
                        KindOfScalar(schema, "weight", *name, std::nullopt));
    if (kind != Kind::kEdge) {
      return Invalid("weights must be an attribute of edges, but ",
                     Quote(*name), " is one of nodes");
    }
  }
  if (options.blocks && options.subgraph != Subgraph::kDirectional) {
    return Invalid("blocks need a directional subgraph, whose edges have hops");
  }
  return options.links ? CheckNegatives(options, *options.links, schema)
                       : absl::OkStatus();
}

// Checks the ids of each link and of its fixed negatives, so that an error
// names the link and not a position among all the pairs.
absl::Status CheckFixedNegatives(const SampleQuery& query, size_t pairs,
                                 uint64_t src_count, uint64_t dst_count) {
  if (query.seeds.size() % pairs != 0) {
    return Invalid("there are ", query.seeds.size(),
                   " pairs, but each link has ", pairs,
                   " with its fixed negatives");
  }
  for (size_t first = 0; first < query.seeds.size(); first += pairs) {
    const auto ends = query.destinations.subspan(first, pairs);
    absl::Status status =
        CheckIds(query.seeds.subspan(first, pairs), src_count, "source");
    status.Update(CheckIds(ends.first(1), dst_count, "destination"));
    status.Update(CheckIds(ends.subspan(1), dst_count, "negative"));
    if (!status.ok()) return At(absl::StrCat("link ", first / pairs), status);
  }
  return absl::OkStatus();
}

absl::Status CheckTimes(const SampleQuery& query, const Schema& schema) {
  const SamplingOptions& options = *query.options;
  if (!options.time) {
    return query.times.empty()
               ? absl::OkStatus()
               : Invalid("seed times need a time attribute to compare with");
  }
  if (query.times.size() == query.seeds.size() ||
      (query.times.empty() && !options.links &&
       options.TimeOf(schema, options.input_type()))) {
    return absl::OkStatus();
  }
  return Invalid("there are ", query.times.size(), " times for ",
                 query.seeds.size(),
                 options.links ? " links: give edge_label_time for each"
                               : " seeds: give input_time for each");
}

std::optional<ColumnId> ColumnOf(const Schema& schema, TypeId type,
                                 std::string_view name) {
  return schema[type].Find(name).transform(
      [&](size_t attribute) { return ColumnId{type, attribute}; });
}

}  // namespace

absl::Status SamplingOptions::Check(const Schema& schema) const {
  AG_RETURN_IF_ERROR(schema.Check(input_type()));
  AG_RETURN_IF_ERROR(CheckModes(*this, schema));
  AG_RETURN_IF_ERROR(CheckFanouts(fanouts, schema));
  AG_RETURN_IF_ERROR(CheckMethod(*this, schema));
  if (!attributes) return absl::OkStatus();
  if (attributes->size() > kMaxAttributes) {
    return OverLimit("a request names at most ", kMaxAttributes, " attributes");
  }
  for (const std::string& name : *attributes) {
    AG_RETURN_IF_ERROR(CheckAttribute(name, schema, input_type()));
  }
  return absl::OkStatus();
}

size_t SamplingOptions::hops() const {
  size_t most = 0;
  for (const auto& list : fanouts) most = std::max(most, list.size());
  return most;
}

int64_t SamplingOptions::fanout(uint32_t edge_type, size_t hop) const {
  const size_t list = fanouts.size() == 1 ? 0 : edge_type;
  return list < fanouts.size() && hop < fanouts[list].size()
             ? fanouts[list][hop]
             : 0;
}

std::optional<ColumnId> SamplingOptions::TimeOf(const Schema& schema,
                                                TypeId type) const {
  return time ? ColumnOf(schema, type, time->attribute) : std::nullopt;
}

EdgeOrder SamplingOptions::OrderOf(const Schema& schema,
                                   uint32_t edge_type) const {
  const TypeId type = {Kind::kEdge, edge_type};
  EdgeOrder order = {edge_type, direction, TimeOf(schema, type)};
  if (!order.time) {
    order.time = TimeOf(
        schema,
        {Kind::kNode, schema.edge_types[edge_type].neighbor_type(direction)});
  }
  if (weight_attribute) {
    order.weight = ColumnOf(schema, type, *weight_attribute);
  }
  return order;
}

std::array<uint32_t, 2> LinkOptions::EndTypes(const Schema& schema) const {
  if (end_types) return *end_types;
  return {schema.edge_types[edge_type].src, schema.edge_types[edge_type].dst};
}

uint64_t LinkOptions::NegativesFor(uint64_t links) const {
  const double count = std::ceil(static_cast<double>(links) * amount);
  if (negatives == Negatives::kNone || !(count > 0)) return 0;
  return static_cast<uint64_t>(std::min(count, 0x1p62));
}

absl::Status SampleQuery::Check(const Schema& schema) const {
  AG_RETURN_IF_ERROR(options->Check(schema));
  AG_RETURN_IF_ERROR(CheckTimes(*this, schema));
  const std::optional<LinkOptions>& links = options->links;
  if (destinations.size() != (links ? seeds.size() : 0)) {
    return Invalid("there are ", links ? seeds.size() : 0, " links but ",
                   destinations.size(), " destinations");
  }
  if (!links) {
    return CheckIds(seeds, schema[options->input_type()].count, "seed");
  }
  const auto [src, dst] = links->EndTypes(schema);
  const uint64_t src_count = schema.node_types[src].count;
  const uint64_t dst_count = schema.node_types[dst].count;
  const bool fixed = links->pool == NegativePool::kFixed;
  if ((fixed || links->pool == NegativePool::kHistorical) &&
      !(source_candidates.empty() && destination_candidates.empty())) {
    return Invalid("fixed and historical negatives take no candidates");
  }
  if (fixed) {
    return CheckFixedNegatives(*this, links->pairs_per_link(), src_count,
                               dst_count);
  }
  AG_RETURN_IF_ERROR(CheckIds(seeds, src_count, "source"));
  AG_RETURN_IF_ERROR(CheckIds(destinations, dst_count, "destination"));
  AG_RETURN_IF_ERROR(CheckIds(source_candidates, src_count, "candidate"));
  return CheckIds(destination_candidates, dst_count, "candidate");
}

bool SamplingOptions::Gathers(const AttributeInfo& attribute) const {
  return attributes ? Gathers(attribute.name) : !IsRagged(attribute.dtype);
}

bool SamplingOptions::Gathers(std::string_view attribute) const {
  return !attributes || std::ranges::contains(*attributes, attribute);
}

}  // namespace aethergraph
