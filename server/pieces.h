#ifndef AETHERGRAPH_SERVER_PIECES_H_
#define AETHERGRAPH_SERVER_PIECES_H_

#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// Reads a whole WriteInPieces call, and returns its batch for `store`.
absl::StatusOr<WriteBatch> ReadPieces(
    grpc::ServerReaderInterface<v1::WritePiece>& reader, const Store& store);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_PIECES_H_
