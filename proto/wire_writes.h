// Converts between writes and their messages. A decoded batch owns its arrays.

#ifndef AETHERGRAPH_PROTO_WIRE_WRITES_H_
#define AETHERGRAPH_PROTO_WIRE_WRITES_H_

#include "absl/status/statusor.h"
#include "engine/store/write_batch.h"
#include "proto/graph.pb.h"

namespace aethergraph::wire {

v1::WriteRequest Encode(const WriteBatch& batch);
// Refuses a field that graph.proto lacks, whether the request came by gRPC or
// by Kafka.
absl::StatusOr<WriteBatch> Decode(const v1::WriteRequest& request);

v1::WriteResponse Encode(const WriteResult& result);
WriteResult Decode(const v1::WriteResponse& response);

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_WIRE_WRITES_H_
