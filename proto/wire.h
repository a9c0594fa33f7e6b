// Converts statuses, schemas and the headers of replies to and from their
// messages. See also wire_queries.h and wire_writes.h.

#ifndef AETHERGRAPH_PROTO_WIRE_H_
#define AETHERGRAPH_PROTO_WIRE_H_

#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"
#include "grpcpp/support/status.h"
#include "proto/graph.pb.h"

namespace aethergraph::wire {

template <class T>
std::span<const T> View(const google::protobuf::RepeatedField<T>& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}

void Fill(auto* field, const auto& values) {
  field->Assign(values.begin(), values.end());
}

v1::TypeId Encode(TypeId type);
absl::StatusOr<TypeId> Decode(const v1::TypeId& type);

v1::Shard Encode(Shard shard);
absl::StatusOr<Shard> Decode(const v1::Shard& shard);

v1::Attribute Encode(const AttributeInfo& attribute);
absl::StatusOr<AttributeInfo> Decode(const v1::Attribute& attribute);
absl::StatusOr<DType> DecodeDType(v1::DType dtype);

grpc::Status Encode(const absl::Status& status);
absl::Status Decode(const grpc::Status& status);

v1::GetSchemaResponse Encode(const Description& description);
absl::StatusOr<Description> Decode(const v1::GetSchemaResponse& response);

// These two convert all of a field but its data.
v1::ArrayHeader Encode(const Field& field);
absl::StatusOr<Field> Decode(const v1::ArrayHeader& header);

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_WIRE_H_
