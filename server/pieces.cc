#include "server/pieces.h"

#include <algorithm>
#include <span>
#include <variant>

#include "engine/base/status.h"
#include "proto/versions.h"
#include "proto/wire_writes.h"

namespace aethergraph {

absl::StatusOr<WriteBatch> ReadPieces(
    grpc::ServerReaderInterface<v1::WritePiece>& reader, const Store& store) {
  v1::WritePiece piece;
  if (!reader.Read(&piece)) return Invalid("the write has no pieces");
  AG_RETURN_IF_ERROR(wire::CheckFieldsAreKnown(piece));
  AG_ASSIGN_OR_RETURN(WriteBatch batch, wire::Decode(piece.request()));
  // Moves on to the next piece, unless this one has data left.
  const auto find_data = [&]() -> absl::StatusOr<bool> {
    while (piece.data().empty()) {
      if (!reader.Read(&piece)) return false;
      AG_RETURN_IF_ERROR(wire::CheckFieldsAreKnown(piece));
      if (piece.has_request()) {
        return Invalid("only the first piece has a request");
      }
    }
    return true;
  };
  absl::Status mismatch =
      Invalid("the pieces do not match the shapes of the rows");
  for (Operation& operation : batch.operations) {
    auto* const replace = std::get_if<ReplaceAttribute>(&operation);
    if (replace == nullptr || !replace->rows.values.data.empty()) continue;
    AG_ASSIGN_OR_RETURN(const uint64_t size, ReplacedBytes(*replace));
    AG_ASSIGN_OR_RETURN(replace->rows.values.data, store.AllocateRows(size));
    for (std::span rest = replace->rows.values.data.As<char>();
         !rest.empty();) {
      AG_ASSIGN_OR_RETURN(const bool found, find_data());
      if (!found || piece.data().size() > rest.size()) return mismatch;
      std::ranges::copy(piece.data(), rest.begin());
      rest = rest.subspan(piece.data().size());
      piece.clear_data();
    }
  }
  AG_ASSIGN_OR_RETURN(const bool surplus, find_data());
  if (surplus) return mismatch;
  return batch;
}

}  // namespace aethergraph
