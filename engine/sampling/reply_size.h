// Keeps a sampled batch within the size limit of its reply.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_REPLY_SIZE_H_
#define AETHERGRAPH_ENGINE_SAMPLING_REPLY_SIZE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// A running total of the bytes that the nodes and edges sampled so far will
// take in the reply, with their attributes. It lets a request that is too large
// fail while it is sampled, before the reply is allocated.
class ReplySize {
 public:
  ReplySize(const Schema& schema, const SamplingOptions& options,
            const ReadContext& context)
      : schema_(schema), options_(options), context_(context) {}

  // These add to the total, and fail if it is then over the limit. `count` is a
  // number of nodes or edges of `type`.
  absl::Status Add(TypeId type, uint64_t count) {
    return count == 0 ? absl::OkStatus() : AddBytes(BytesEach(type) * count);
  }
  absl::Status AddBytes(ByteCount bytes) {
    return context_.CheckReplySize(bytes_ += bytes);
  }

  // Undoes an Add.
  void Remove(TypeId type, uint64_t count) {
    bytes_ -= BytesEach(type) * count;
  }

  // Fails as Add would, but leaves the total unchanged.
  absl::Status CheckRoomFor(TypeId type, ByteCount count) const;

 private:
  // The bytes that one node or edge of `type` takes in the reply.
  ByteCount BytesEach(TypeId type) const;

  const Schema& schema_;
  const SamplingOptions& options_;
  const ReadContext& context_;
  ByteCount bytes_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_REPLY_SIZE_H_
