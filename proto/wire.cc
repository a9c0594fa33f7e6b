#include "proto/wire.h"

#include <string>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph::wire {
namespace {

static_assert(std::to_underlying(DType::kBool) == v1::DType_MAX);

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
  for (const AttributeInfo& attribute : info.attributes) {
    *type.add_attributes() = wire::Encode(attribute);
  }
}

absl::StatusOr<TypeInfo> Decode(const v1::Type& type) {
  TypeInfo info = {.name = type.name(), .count = type.count()};
  for (const v1::Attribute& attribute : type.attributes()) {
    AG_ASSIGN_OR_RETURN(info.attributes.emplace_back(),
                        wire::Decode(attribute));
  }
  return info;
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
    type.set_id_bound(info.ids.bound);
    type.set_partial_ids(info.ids.partial);
  }
  response.set_epoch(description.epoch);
  response.set_bytes(description.bytes);
  return response;
}

absl::StatusOr<Description> Decode(const v1::GetSchemaResponse& response) {
  Description description = {.epoch = response.epoch(),
                             .bytes = response.bytes()};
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
  return request;
}

absl::StatusOr<SampleQuery> Decode(const v1::SampleRequest& request,
                                   SamplingOptions& options) {
  options = {.replace = request.replace(), .seed_type = request.seed_type()};
  for (const v1::Fanouts& fanouts : request.fanouts()) {
    options.fanouts.emplace_back(fanouts.hops().begin(), fanouts.hops().end());
  }
  AG_ASSIGN_OR_RETURN(options.direction, Decode(request.direction()));
  if (request.has_attributes()) {
    options.attributes.emplace(request.attributes().names().begin(),
                               request.attributes().names().end());
  }
  return SampleQuery{&options, View(request.seeds()), request.random_seed()};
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
