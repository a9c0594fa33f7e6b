// A WriteBatch as it is stored in the log. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
#define AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_

#include "absl/status/statusor.h"
#include "engine/formats/coding.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

void EncodeBatch(const WriteBatch& batch, Encoder& out);

// Its arrays refer to the decoder's input. It still has to be admitted.
absl::StatusOr<WriteBatch> DecodeBatch(Decoder& in);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
