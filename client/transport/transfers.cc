#include "client/transport/transfers.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "client/transport/deadline.h"
#include "engine/base/status.h"
#include "proto/wire_writes.h"

namespace aethergraph {
namespace {

bool IsLargeReplacement(const Operation& operation) {
  const auto* const replace = std::get_if<ReplaceAttribute>(&operation);
  return replace != nullptr &&
         replace->rows.values.data.size() > v1::LIMIT_CHUNK_BYTES;
}

}  // namespace

absl::Status Download(const Channel& channel, const v1::BackupRequest& request,
                      FileSink sink, Cancelled cancelled) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  AG_RETURN_IF_ERROR(channel.CheckUnderstands(request, cancelled));
  Deadline stop(channel.timeout(), cancelled);
  Call call(absl::InfiniteDuration(), channel.token(), stop);
  const auto rpc =
      channel.stub().AsyncBackup(call.context(), request, call.queue(), &call);
  absl::Status status;
  call.Await();
  for (v1::FilePiece piece;
       status.ok() && (rpc->Read(&piece, &call), call.Await());) {
    status = sink(piece.name(), std::as_bytes(std::span(piece.data())));
    stop.Restart();
  }
  if (!status.ok()) call.context()->TryCancel();
  const absl::Status outcome = call.Finish(*rpc);
  status.Update(stop.Explain(channel.Located(outcome), channel.address()));
  return status;
}

v1::WriteRequest EncodeSmallParts(const WriteBatch& batch,
                                  std::vector<Buffer>& left_out) {
  if (std::ranges::none_of(batch.operations, IsLargeReplacement)) {
    return wire::Encode(batch);
  }
  WriteBatch small = batch;
  for (Operation& operation : small.operations) {
    if (!IsLargeReplacement(operation)) continue;
    left_out.push_back(std::exchange(
        std::get<ReplaceAttribute>(operation).rows.values.data, {}));
  }
  return wire::Encode(small);
}

absl::Status Upload(const Channel& channel, const v1::WriteRequest& request,
                    std::span<const Buffer> rows, v1::WriteResponse& response,
                    Cancelled cancelled) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  Deadline stop(channel.timeout(), cancelled);
  Call call(absl::InfiniteDuration(), channel.token(), stop);
  const auto rpc = channel.stub().AsyncWriteInPieces(call.context(), &response,
                                                     call.queue(), &call);
  v1::WritePiece piece;
  // This is false once the call has ended, and then Finish says why.
  const auto send = [&] {
    stop.Restart();
    rpc->Write(piece, &call);
    return call.Await();
  };
  *piece.mutable_request() = request;
  bool open = call.Await() && send();
  piece.clear_request();
  for (const Buffer& array : rows) {
    for (size_t done = 0; open && done < array.size();
         done += piece.data().size()) {
      piece.set_data(AsText(array.bytes()).substr(done, v1::LIMIT_CHUNK_BYTES));
      open = send();
    }
  }
  if (open) {
    rpc->WritesDone(&call);
    call.Await();
  }
  stop.Restart();
  return stop.Explain(channel.Located(call.Finish(*rpc)), channel.address());
}

}  // namespace aethergraph
