#include "proto/wire.h"

#include <string>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph::wire {
namespace {

// The engine's enums and those of graph.proto are numbered alike.
static_assert(std::to_underlying(Direction::kOut) == v1::DIRECTION_OUT &&
              std::to_underlying(Kind::kEdge) == v1::KIND_EDGE &&
              std::to_underlying(DType::kBoolList) == v1::DType_MAX &&
              std::to_underlying(Subgraph::kInduced) == v1::Subgraph_MAX &&
              std::to_underlying(Method::kHgt) == v1::Method_MAX &&
              std::to_underlying(NegativePool::kFixed) ==
                  v1::NegativePool_MAX &&
              std::to_underlying(ExternalIds::kText) == v1::ExternalIds_MAX &&
              std::to_underlying(Negatives::kTriplet) == v1::Negatives_MAX);

void Put(const TypeInfo& info, v1::Type& type) {
  type.set_name(info.name);
  type.set_count(info.count);
  type.set_external_ids(static_cast<v1::ExternalIds>(info.external_ids));
  type.set_deleted(info.deleted);
  for (uint32_t i = 0; i < info.attributes.size(); ++i) {
    const AttributeInfo& attribute = info.attributes[i];
    (IsRagged(attribute.dtype) ? (*type.mutable_ragged_attributes())[i]
                               : *type.add_attributes()) =
        wire::Encode(attribute);
  }
}

absl::StatusOr<TypeInfo> Decode(const v1::Type& type) {
  if (!v1::ExternalIds_IsValid(type.external_ids())) {
    return Invalid("unknown kind of external ids ", type.external_ids());
  }
  TypeInfo info = {
      .name = type.name(),
      .count = type.count(),
      .external_ids = static_cast<ExternalIds>(type.external_ids()),
      .deleted = type.deleted()};
  const auto& ragged = type.ragged_attributes();
  auto dense = type.attributes().begin();
  for (uint32_t i = 0; i < type.attributes().size() + ragged.size(); ++i) {
    const auto found = ragged.find(i);
    if (found == ragged.end() && dense == type.attributes().end()) {
      return Invalid("the schema has no attribute at position ", i);
    }
    AG_ASSIGN_OR_RETURN(
        info.attributes.emplace_back(),
        wire::Decode(found != ragged.end() ? found->second : *dense++));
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

v1::Shard Encode(Shard shard) {
  v1::Shard message;
  message.set_index(shard.index);
  message.set_count(shard.count);
  return message;
}

absl::StatusOr<Shard> Decode(const v1::Shard& shard) {
  const Shard decoded = {shard.index(), shard.count()};
  AG_RETURN_IF_ERROR(decoded.Check());
  return decoded;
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
    if (info.mirror) type.set_reverse(*info.mirror);
  }
  response.set_epoch(description.epoch);
  response.set_bytes(description.bytes);
  response.set_on_disk(description.on_disk);
  response.set_history(description.history);
  return response;
}

absl::StatusOr<Description> Decode(const v1::GetSchemaResponse& response) {
  Description description = {.epoch = response.epoch(),
                             .bytes = response.bytes(),
                             .on_disk = response.on_disk(),
                             .history = response.history()};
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
  for (uint32_t index = 0; const v1::Type& type : response.edge_types()) {
    if (type.has_reverse()) {
      AG_RETURN_IF_ERROR(schema.SetMirror(index, type.reverse()));
    }
    ++index;
  }
  return description;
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
