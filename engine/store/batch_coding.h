// Write batches as they are stored in the log. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
#define AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/coding.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The payload of one frame of the log, which holds the batches that share a
// sync. It refers to their large arrays instead of copying them.
class EncodedFrame {
 public:
  explicit EncodedFrame(std::span<const WriteBatch* const> batches);

  // Returns its bytes, in pieces that follow one another.
  std::vector<std::span<const std::byte>> pieces() const;

 private:
  Encoder small_;
  // Each large array, with the offset in `small_` at which it belongs.
  std::vector<std::pair<size_t, Buffer>> large_;
};

// Lists the batches in the form that EncodedFrame takes.
std::vector<const WriteBatch*> PointersTo(
    const std::vector<WriteBatch>& batches);

// Returns the oldest version of the log's format that can hold the batches.
uint32_t LogVersionFor(std::span<const WriteBatch* const> batches);

// The batches' arrays refer to `frame`. They have not been checked against any
// schema.
absl::StatusOr<std::vector<WriteBatch>> DecodeFrame(const Buffer& frame);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_BATCH_CODING_H_
