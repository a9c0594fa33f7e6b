// Makes gRPC survive running out of memory while it parses one of our messages.
//
// gRPC parses a request before it calls the handler, on a thread that catches
// no exception, so std::bad_alloc there would end the process. This header
// replaces gRPC's SerializationTraits for Protobuf. The generated
// graph.grpc.pb.h includes it, so that all code sees the same traits.

#ifndef AETHERGRAPH_PROTO_PARSING_H_
#define AETHERGRAPH_PROTO_PARSING_H_

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "grpcpp/impl/proto_utils.h"

namespace aethergraph::v1 {

class FilePiece;
class Reply;

}  // namespace aethergraph::v1

namespace aethergraph::wire {

inline constexpr char kNoMemoryToParse[] =
    "out of memory while parsing the request: send less at a time";

// Parses and clears `bytes`. Fails with RESOURCE_EXHAUSTED if memory runs low.
grpc::Status Parse(grpc::ByteBuffer& bytes,
                   google::protobuf::MessageLite& message);

// Counts the calls of Parse on this thread that ran out of memory. A stream's
// Read only returns false, so this is how a handler can learn the cause.
uint64_t ParsesOutOfMemoryOnThisThread();

// Whether Parse is used for T. For a unary call, gRPC's T is MessageLite
// itself. Streamed replies are left out: they are small, and a client would
// take a failed parse for the end of the stream.
template <class T>
concept UsesOurParser =
    !std::same_as<T, v1::Reply> && !std::same_as<T, v1::FilePiece>;

}  // namespace aethergraph::wire

namespace grpc {

// This has the same arguments as gRPC's traits for all Protobuf messages, and
// is chosen over them because it is constrained.
template <class T>
  requires aethergraph::wire::UsesOurParser<T>
class SerializationTraits<
    T, typename std::enable_if<  // NOLINT: it must be spelled as gRPC does.
           std::is_base_of<protobuf::MessageLite, T>::value>::type> {
 public:
  static Status Serialize(const protobuf::MessageLite& message,
                          ByteBuffer* bytes, bool* own_buffer) {
    return GenericSerialize<ProtoBufferWriter, T>(message, bytes, own_buffer);
  }

  static Status Deserialize(ByteBuffer* bytes, protobuf::MessageLite* message) {
    if (bytes == nullptr) return {StatusCode::INTERNAL, "No payload"};
    return aethergraph::wire::Parse(*bytes, *message);
  }
};

}  // namespace grpc

#endif  // AETHERGRAPH_PROTO_PARSING_H_
