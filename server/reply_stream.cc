#include "server/reply_stream.h"

#include <string_view>
#include <utility>

#include "absl/strings/cord.h"

namespace aethergraph {

absl::Status StreamReply(v1::ReplyHeader header, std::span<const Buffer> parts,
                         grpc::ServerWriterInterface<v1::Reply>& writer) {
  absl::Cord rest;
  for (const Buffer& part : parts) {
    rest.Append(absl::MakeCordFromExternal(AsText(part.bytes()), [part] {}));
  }
  v1::Reply reply;
  *reply.mutable_header() = std::move(header);
  while (rest.size() > v1::LIMIT_CHUNK_BYTES) {
    reply.set_chunk(rest.Subcord(0, v1::LIMIT_CHUNK_BYTES));
    rest.RemovePrefix(v1::LIMIT_CHUNK_BYTES);
    if (!writer.Write(reply)) {
      return absl::CancelledError("the client went away");
    }
    reply.clear_header();
  }
  reply.set_chunk(rest);
  writer.WriteLast(reply, {});
  return absl::OkStatus();
}

}  // namespace aethergraph
