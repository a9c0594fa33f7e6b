// Stands in for a client of a later release: it asks the daemon at the given
// address for two things that no daemon has yet, and prints how each ends.

#include <iostream>

#include "client/transport/channel.h"
#include "proto/graph.pb.h"

namespace aethergraph {
namespace {

void AddUnknownField(google::protobuf::Message& message) {
  message.GetReflection()->MutableUnknownFields(&message)->AddVarint(99, 1);
}

absl::Status DeleteOnACondition(const Channel& channel) {
  v1::WriteRequest request;
  v1::DeleteEdges& erase = *request.add_operations()->mutable_delete_edges();
  erase.add_src(0);
  erase.add_dst(1);
  AddUnknownField(erase);
  v1::WriteResponse response;
  return channel.Unary(&Stub::AsyncWrite, request, response, NeverCancelled);
}

absl::Status CheckpointWithAnOption(const Channel& channel) {
  v1::CheckpointRequest request;
  AddUnknownField(request);
  v1::CheckpointResponse response;
  return channel.Unary(&Stub::AsyncCheckpoint, request, response,
                       NeverCancelled);
}

}  // namespace
}  // namespace aethergraph

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto channel = aethergraph::Channel::Open(argv[1], {});
  if (!channel.ok()) return 1;
  std::cout << aethergraph::DeleteOnACondition(**channel) << '\n'
            << aethergraph::CheckpointWithAnOption(**channel) << '\n';
}
