#ifndef AETHERGRAPH_SERVER_REPLY_STREAM_H_
#define AETHERGRAPH_SERVER_REPLY_STREAM_H_

#include <span>

#include "absl/status/status.h"
#include "engine/base/buffer.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// Sends the header and then the bytes of `parts` as chunks. The chunks point
// into the buffers, so the only copy is the kernel's. A small reply is one
// message, sent together with the call's status.
absl::Status StreamReply(v1::ReplyHeader header, std::span<const Buffer> parts,
                         grpc::ServerWriterInterface<v1::Reply>& writer);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLY_STREAM_H_
