#ifndef AETHERGRAPH_TESTS_SUPPORT_FRAMES_H_
#define AETHERGRAPH_TESTS_SUPPORT_FRAMES_H_

#include <initializer_list>
#include <string>

#include "engine/memory/memory.h"
#include "engine/store/batch_coding.h"
#include "engine/store/store.h"
#include "tests/support/testing.h"

namespace aethergraph {

// Returns the payload of a frame of the log, in one piece.
inline Buffer FrameOf(std::initializer_list<const WriteBatch*> batches) {
  const EncodedFrame frame(batches);
  std::string joined;
  for (const auto piece : frame.pieces()) joined.append(AsText(piece));
  return Must(CopyOf(std::as_bytes(std::span(joined))));
}

// Writes a batch as a follower does. Unlike Store::Write, that adds no random
// lineage, so the files are the same each time.
inline absl::Status WriteRepeatably(Store& store, const WriteBatch& batch) {
  const Buffer frame = FrameOf({&batch});
  return Must(store.writer())
      ->ApplyFrames(store.Pin()->epoch() + 1, {&frame, 1}, absl::OkStatus);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_FRAMES_H_
