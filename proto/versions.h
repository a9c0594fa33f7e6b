// Keeps a daemon from carrying out a request that it understands only in part.

#ifndef AETHERGRAPH_PROTO_VERSIONS_H_
#define AETHERGRAPH_PROTO_VERSIONS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace aethergraph::wire {

// What GetVersion answers.
inline constexpr uint32_t kProtocolVersion = 2;

// Refuses a request that has, at any depth, a field that graph.proto lacks.
absl::Status CheckFieldsAreKnown(const google::protobuf::Message& request);

// Whether a daemon of the first release, which made no such check, would accept
// the request and ignore a part of it.
bool FirstReleaseWouldIgnorePartOf(const google::protobuf::Message& request);

}  // namespace aethergraph::wire

#endif  // AETHERGRAPH_PROTO_VERSIONS_H_
