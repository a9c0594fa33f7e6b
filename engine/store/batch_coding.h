// Write batches as they are stored in the log. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
#define AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/coding.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Returns the payload of one frame of the log, which holds the batches that
// share a sync.
Encoder EncodeFrame(std::span<const WriteBatch* const> batches);

// The batches' arrays refer to `frame`. They have not been checked against any
// schema.
absl::StatusOr<std::vector<WriteBatch>> DecodeFrame(const Buffer& frame);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
