#ifndef AETHERGRAPH_ENGINE_SAMPLING_BATCH_BUILDER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_BATCH_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/memory/block_pool.h"
#include "engine/sampling/batch.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// An integer wide enough to hold any count times any row size.
using ByteCount = __uint128_t;

// What a caller supplies with each query: memory for the reply, and limits.
struct ReadContext {
  BlockPool& pool;     // The source of the reply's arrays.
  uint64_t max_bytes;  // The size limit of the reply.
  Cancelled cancelled;

  // Fails if a reply of `bytes` is over the limit. Call it before allocating.
  absl::Status CheckReplySize(ByteCount bytes) const;
};

// Fills a Batch with arrays from the context's pool. The pool may be memory
// that a client can write, so nothing is ever read back from it.
class BatchBuilder {
 public:
  BatchBuilder(const Snapshot& snapshot, const ReadContext& context)
      : snapshot_(snapshot),
        context_(context),
        batch_{.epoch = snapshot.epoch()} {}

  // Adds an array for the caller to fill.
  absl::StatusOr<Buffer> Add(TypeId type, std::string_view name, DType dtype,
                             Shape shape);

  // Adds `rows` as int64 or, if they are `narrow` enough, as int32. One row
  // gives a flat array, and several rows of equal length give a matrix.
  template <class Id>
  absl::Status AddIds(TypeId type, std::string_view name,
                      std::initializer_list<std::span<const Id>> rows,
                      bool narrow = false);

  // Adds the attribute's rows for `ids`, which the caller has checked. A shard
  // fails if it lacks one.
  template <class Id>
  absl::Status AddAttribute(TypeId type, size_t attribute,
                            std::span<const Id> ids);

  Batch Finish() && { return std::move(batch_); }

 private:
  template <class Id>
  absl::Status AddRaggedAttribute(ColumnId column, std::span<const Id> ids);

  const Snapshot& snapshot_;
  const ReadContext& context_;
  Batch batch_;
  ByteCount bytes_ = 0;  // The size of the batch's arrays.
  // Callers check the reply's size beforehand, but cannot know that of ragged
  // rows. So from the first of those on, each array is checked as it is added.
  bool checks_size_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_BATCH_BUILDER_H_
