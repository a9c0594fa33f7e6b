// Converts between the engine's types and their messages, in both directions.
// A decoded query refers to the arrays of its message.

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

v1::Attribute Encode(const AttributeInfo& attribute);
absl::StatusOr<AttributeInfo> Decode(const v1::Attribute& attribute);
absl::StatusOr<DType> DecodeDType(v1::DType dtype);

grpc::Status Encode(const absl::Status& status);
absl::Status Decode(const grpc::Status& status);

v1::GetSchemaResponse Encode(const Description& description);
absl::StatusOr<Description> Decode(const v1::GetSchemaResponse& response);

v1::SampleRequest Encode(const SampleQuery& query);
absl::StatusOr<SampleQuery> Decode(const v1::SampleRequest& request,
                                   SamplingOptions& options);

v1::GetNeighborsRequest Encode(const NeighborsQuery& query);
absl::StatusOr<NeighborsQuery> Decode(const v1::GetNeighborsRequest& request);

v1::GetDegreesRequest Encode(const DegreesQuery& query);
absl::StatusOr<DegreesQuery> Decode(const v1::GetDegreesRequest& request);

v1::HasEdgesRequest Encode(const HasEdgesQuery& query);
absl::StatusOr<HasEdgesQuery> Decode(const v1::HasEdgesRequest& request);

v1::GetFeaturesRequest Encode(const FeaturesQuery& query);
absl::StatusOr<FeaturesQuery> Decode(const v1::GetFeaturesRequest& request);

v1::GetPartitionsRequest Encode(const PartitionsQuery& query);
absl::StatusOr<PartitionsQuery> Decode(const v1::GetPartitionsRequest& request);

v1::GetExternalIdsRequest Encode(const ExternalIdsQuery& query);
absl::StatusOr<ExternalIdsQuery> Decode(
    const v1::GetExternalIdsRequest& request);

v1::GetNodesRequest Encode(const NodesQuery& query);
absl::StatusOr<NodesQuery> Decode(const v1::GetNodesRequest& request);

// All of a field but its data.
v1::ArrayHeader Encode(const Field& field);
absl::StatusOr<Field> Decode(const v1::ArrayHeader& header);

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_WIRE_H_
