// Converts between queries and their messages. A decoded query refers to the
// arrays of its message.

#ifndef AETHERGRAPH_PROTO_WIRE_QUERIES_H_
#define AETHERGRAPH_PROTO_WIRE_QUERIES_H_

#include "absl/status/statusor.h"
#include "engine/sampling/query.h"
#include "proto/graph.pb.h"

namespace aethergraph::wire {

v1::ReadRequest Encode(const Query& query);

// Returns the message of the one query that the request holds.
absl::StatusOr<const google::protobuf::Message*> QueryIn(
    const v1::ReadRequest& request);

// The request must hold a query.
v1::ReadOptions& MutableReadOptions(v1::ReadRequest& request);

// In these two, `query` is any message that a ReadRequest can hold. A decoded
// SampleQuery points to `sampling`.
const v1::ReadOptions& ReadOptionsOf(const google::protobuf::Message& query);
absl::StatusOr<Query> DecodeQuery(const google::protobuf::Message& query,
                                  SamplingOptions& sampling);

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_WIRE_QUERIES_H_
