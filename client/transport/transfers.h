// The calls that move more bytes than one message holds. They may take long, so
// the channel's timeout applies to each piece.

#ifndef AETHERGRAPH_CLIENT_TRANSPORT_TRANSFERS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_TRANSFERS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "client/transport/channel.h"
#include "engine/base/buffer.h"
#include "engine/formats/backup.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Passes the files of a backup to `sink`.
absl::Status Download(const Channel& channel, const v1::BackupRequest& request,
                      FileSink sink, Cancelled cancelled);

// Encodes the batch without the rows of large replacements, which it appends to
// `left_out` for Upload.
v1::WriteRequest EncodeSmallParts(const WriteBatch& batch,
                                  std::vector<Buffer>& left_out);

// Commits a write by WriteInPieces. `rows` are those that `request` leaves out.
absl::Status Upload(const Channel& channel, const v1::WriteRequest& request,
                    std::span<const Buffer> rows, v1::WriteResponse& response,
                    Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_TRANSFERS_H_
