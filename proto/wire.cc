#include "proto/wire.h"

#include <string>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph::wire {
namespace {

static_assert(std::to_underlying(DType::kBool) == v1::DType_MAX &&
              std::to_underlying(Subgraph::kInduced) == v1::Subgraph_MAX &&
              std::to_underlying(ExternalIds::kText) == v1::ExternalIds_MAX &&
              std::to_underlying(Negatives::kTriplet) == v1::Negatives_MAX);

v1::Direction Encode(Direction direction) {
  return direction == Direction::kIn ? v1::DIRECTION_IN : v1::DIRECTION_OUT;
}

absl::StatusOr<Direction> Decode(v1::Direction direction) {
  if (!v1::Direction_IsValid(direction)) {
    return Invalid("unknown direction ", direction);
  }
  return direction == v1::DIRECTION_IN ? Direction::kIn : Direction::kOut;
}

void Put(const TypeInfo& info, v1::Type& type) {
  type.set_name(info.name);
  type.set_count(info.count);
  type.set_external_ids(static_cast<v1::ExternalIds>(info.external_ids));
  for (const AttributeInfo& attribute : info.attributes) {
    *type.add_attributes() = wire::Encode(attribute);
  }
}

absl::StatusOr<TypeInfo> Decode(const v1::Type& type) {
  if (!v1::ExternalIds_IsValid(type.external_ids())) {
    return Invalid("unknown kind of external ids ", type.external_ids());
  }
  TypeInfo info = {
      .name = type.name(),
      .count = type.count(),
      .external_ids = static_cast<ExternalIds>(type.external_ids())};
  for (const v1::Attribute& attribute : type.attributes()) {
    AG_ASSIGN_OR_RETURN(info.attributes.emplace_back(),
                        wire::Decode(attribute));
  }
  return info;
}

void Put(const TimeOptions& options, v1::TimeOptions& time) {
  time.set_attribute(options.attribute);
  time.set_latest(options.latest);
  time.set_exclusive(!options.inclusive);
  if (options.window) time.set_window(*options.window);
}

TimeOptions Decode(const v1::TimeOptions& time) {
  return {time.attribute(), time.latest(), !time.exclusive(),
          time.has_window() ? std::optional(time.window()) : std::nullopt};
}

void Put(const LinkOptions& options, const SampleQuery& query,
         v1::Links& links) {
  links.set_edge_type(options.edge_type);
  links.set_negatives(static_cast<v1::Negatives>(options.negatives));
  links.set_amount(options.amount);
  links.set_strict(options.strict);
  links.set_exclude_targets(options.exclude_targets);
  if (options.end_types) Fill(links.mutable_end_types(), *options.end_types);
  Fill(links.mutable_destinations(), query.destinations);
  Fill(links.mutable_source_candidates(), query.source_candidates);
  Fill(links.mutable_destination_candidates(), query.destination_candidates);
  links.set_barred_sources(query.barred_sources);
  links.set_barred_destinations(query.barred_destinations);
}

absl::StatusOr<LinkOptions> Decode(const v1::Links& links) {
  if (!v1::Negatives_IsValid(links.negatives())) {
    return Invalid("unknown kind of negatives ", links.negatives());
  }
  LinkOptions options = {links.edge_type(),
                         static_cast<Negatives>(links.negatives()),
                         links.has_amount() ? links.amount() : 1,
                         links.strict(), links.exclude_targets()};
  if (links.end_types().empty()) return options;
  if (links.end_types_size() != 2) {
    return Invalid("links have two end types, not ", links.end_types_size());
  }
  options.end_types = {links.end_types(0), links.end_types(1)};
  return options;
}

}  // namespace

v1::TypeId Encode(TypeId type) {
  v1::TypeId message;
  message.set_kind(type.kind == Kind::kNode ? v1::KIND_NODE : v1::KIND_EDGE);
  message.set_index(type.index);
  return message;
}

absl::StatusOr<TypeId> Decode(const v1::TypeId& type) {
  if (!v1::Kind_IsValid(type.kind())) {
    return Invalid("unknown kind ", type.kind());
  }
  return TypeId{type.kind() == v1::KIND_NODE ? Kind::kNode : Kind::kEdge,
                type.index()};
}

v1::Attribute Encode(const AttributeInfo& attribute) {
  v1::Attribute message;
  message.set_name(attribute.name);
  message.set_dtype(static_cast<v1::DType>(attribute.dtype));
  Fill(message.mutable_row_shape(), attribute.row_shape);
  return message;
}

absl::StatusOr<AttributeInfo> Decode(const v1::Attribute& attribute) {
  AG_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(attribute.dtype()));
  return AttributeInfo{
      attribute.name(),
      dtype,
      {attribute.row_shape().begin(), attribute.row_shape().end()}};
}

absl::StatusOr<DType> DecodeDType(v1::DType dtype) {
  if (!v1::DType_IsValid(dtype)) return Invalid("unknown element type ", dtype);
  return static_cast<DType>(dtype);
}

// The two libraries number their codes alike.
grpc::Status Encode(const absl::Status& status) {
  // The message travels in a header, and gRPC drops a call with large ones.
  constexpr size_t kLongestMessage = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kLongestMessage))};
}

absl::Status Decode(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

v1::GetSchemaResponse Encode(const Description& description) {
  v1::GetSchemaResponse response;
  for (const TypeInfo& info : description.schema.node_types) {
    Put(info, *response.add_node_types());
  }
  for (const EdgeTypeInfo& info : description.schema.edge_types) {
    v1::Type& type = *response.add_edge_types();
    Put(info, type);
    type.set_src(info.src);
    type.set_dst(info.dst);
    type.set_id_bound(info.ids.bound + info.dropped_ids);
    type.set_partial_ids(info.ids.partial);
  }
  response.set_epoch(description.epoch);
  response.set_bytes(description.bytes);
  response.set_on_disk(description.on_disk);
  return response;
}

absl::StatusOr<Description> Decode(const v1::GetSchemaResponse& response) {
  Description description = {.epoch = response.epoch(),
                             .bytes = response.bytes(),
                             .on_disk = response.on_disk()};
  Schema& schema = description.schema;
  for (const v1::Type& type : response.node_types()) {
    AG_ASSIGN_OR_RETURN(schema.node_types.emplace_back(), Decode(type));
  }
  for (const v1::Type& type : response.edge_types()) {
    AG_RETURN_IF_ERROR(
        schema.Check({Kind::kNode, std::max(type.src(), type.dst())}));
    AG_ASSIGN_OR_RETURN(TypeInfo info, Decode(type));
    schema.edge_types.push_back({std::move(info),
                                 type.src(),
                                 type.dst(),
                                 {type.id_bound(), type.partial_ids()}});
  }
  return description;
}

v1::SampleRequest Encode(const SampleQuery& query) {
  const SamplingOptions& options = *query.options;
  v1::SampleRequest request;
  Fill(request.mutable_seeds(), query.seeds);
  Fill(request.mutable_times(), query.times);
  request.set_seed_type(options.seed_type);
  for (const auto& hops : options.fanouts) {
    Fill(request.add_fanouts()->mutable_hops(), hops);
  }
  request.set_direction(Encode(options.direction));
  request.set_replace(options.replace);
  request.set_random_seed(query.random_seed);
  if (options.attributes) {
    Fill(request.mutable_attributes()->mutable_names(), *options.attributes);
  }
  request.set_disjoint(options.disjoint);
  request.set_subgraph(static_cast<v1::Subgraph>(options.subgraph));
  if (options.time) Put(*options.time, *request.mutable_time());
  if (options.weight_attribute) {
    request.set_weight_attribute(*options.weight_attribute);
  }
  if (options.links) Put(*options.links, query, *request.mutable_links());
  return request;
}

absl::StatusOr<SampleQuery> Decode(const v1::SampleRequest& request,
                                   SamplingOptions& options) {
  if (!v1::Subgraph_IsValid(request.subgraph())) {
    return Invalid("unknown subgraph type ", request.subgraph());
  }
  options = {.replace = request.replace(),
             .seed_type = request.seed_type(),
             .disjoint = request.disjoint(),
             .subgraph = static_cast<Subgraph>(request.subgraph())};
  for (const v1::Fanouts& fanouts : request.fanouts()) {
    options.fanouts.emplace_back(fanouts.hops().begin(), fanouts.hops().end());
  }
  AG_ASSIGN_OR_RETURN(options.direction, Decode(request.direction()));
  if (request.has_attributes()) {
    options.attributes.emplace(request.attributes().names().begin(),
                               request.attributes().names().end());
  }
  if (request.has_time()) options.time = Decode(request.time());
  if (request.has_weight_attribute()) {
    options.weight_attribute = request.weight_attribute();
  }
  const v1::Links& links = request.links();
  if (request.has_links()) {
    AG_ASSIGN_OR_RETURN(options.links, Decode(links));
  }
  return SampleQuery{&options,
                     View(request.seeds()),
                     request.random_seed(),
                     View(links.destinations()),
                     View(request.times()),
                     View(links.source_candidates()),
                     View(links.destination_candidates()),
                     links.barred_sources(),
                     links.barred_destinations()};
}

v1::GetPartitionsRequest Encode(const PartitionsQuery& query) {
  v1::GetPartitionsRequest request;
  request.set_threads(query.threads);
  return request;
}

absl::StatusOr<PartitionsQuery> Decode(
    const v1::GetPartitionsRequest& request) {
  return PartitionsQuery{request.threads()};
}

v1::GetNeighborsRequest Encode(const NeighborsQuery& query) {
  v1::GetNeighborsRequest request;
  request.set_edge_type(query.edge_type);
  request.set_direction(Encode(query.direction));
  request.set_node(query.node);
  return request;
}

absl::StatusOr<NeighborsQuery> Decode(const v1::GetNeighborsRequest& request) {
  AG_ASSIGN_OR_RETURN(const Direction direction, Decode(request.direction()));
  return NeighborsQuery{request.edge_type(), direction, request.node()};
}

v1::GetDegreesRequest Encode(const DegreesQuery& query) {
  v1::GetDegreesRequest request;
  request.set_edge_type(query.edge_type);
  request.set_direction(Encode(query.direction));
  Fill(request.mutable_nodes(), query.nodes);
  return request;
}

absl::StatusOr<DegreesQuery> Decode(const v1::GetDegreesRequest& request) {
  AG_ASSIGN_OR_RETURN(const Direction direction, Decode(request.direction()));
  return DegreesQuery{request.edge_type(), direction, View(request.nodes())};
}

v1::HasEdgesRequest Encode(const HasEdgesQuery& query) {
  v1::HasEdgesRequest request;
  request.set_edge_type(query.edge_type);
  Fill(request.mutable_src(), query.src);
  Fill(request.mutable_dst(), query.dst);
  return request;
}

absl::StatusOr<HasEdgesQuery> Decode(const v1::HasEdgesRequest& request) {
  return HasEdgesQuery{request.edge_type(), View(request.src()),
                       View(request.dst())};
}

v1::GetFeaturesRequest Encode(const FeaturesQuery& query) {
  v1::GetFeaturesRequest request;
  *request.mutable_type() = Encode(query.type);
  request.set_name(query.name);
  Fill(request.mutable_ids(), query.ids);
  return request;
}

absl::StatusOr<FeaturesQuery> Decode(const v1::GetFeaturesRequest& request) {
  AG_ASSIGN_OR_RETURN(const TypeId type, Decode(request.type()));
  return FeaturesQuery{type, request.name(), View(request.ids())};
}

v1::GetExternalIdsRequest Encode(const ExternalIdsQuery& query) {
  v1::GetExternalIdsRequest request;
  request.set_node_type(query.node_type);
  Fill(request.mutable_nodes(), query.nodes);
  return request;
}

absl::StatusOr<ExternalIdsQuery> Decode(
    const v1::GetExternalIdsRequest& request) {
  return ExternalIdsQuery{request.node_type(), View(request.nodes())};
}

v1::GetNodesRequest Encode(const NodesQuery& query) {
  v1::GetNodesRequest request;
  request.set_node_type(query.node_type);
  Fill(request.mutable_numbers(), query.numbers);
  for (const std::string_view text : query.texts) request.add_texts(text);
  return request;
}

absl::StatusOr<NodesQuery> Decode(const v1::GetNodesRequest& request) {
  return NodesQuery{request.node_type(),
                    View(request.numbers()),
                    {request.texts().begin(), request.texts().end()}};
}

v1::ArrayHeader Encode(const Field& field) {
  v1::ArrayHeader header;
  *header.mutable_type() = Encode(field.type);
  header.set_name(field.name);
  header.set_is_attribute(field.is_attribute);
  header.set_dtype(static_cast<v1::DType>(field.array.dtype));
  Fill(header.mutable_shape(), field.array.shape);
  return header;
}

absl::StatusOr<Field> Decode(const v1::ArrayHeader& header) {
  Field field = {.name = header.name(), .is_attribute = header.is_attribute()};
  AG_ASSIGN_OR_RETURN(field.type, Decode(header.type()));
  AG_ASSIGN_OR_RETURN(field.array.dtype, DecodeDType(header.dtype()));
  field.array.shape.assign(header.shape().begin(), header.shape().end());
  return field;
}

}  // namespace aethergraph::wire
