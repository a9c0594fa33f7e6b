// Puts the rows that several shards send back into the order of the ids.
//
// Each shard sends its rows in that order, so the result is written once, from
// front to back, and each row is taken from its owner's reply where it lies: in
// gRPC's read buffers, or in shared memory. All replies advance together, and
// only one message of each is held at a time.

#ifndef AETHERGRAPH_CLIENT_TRANSPORT_ROW_MERGER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_ROW_MERGER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/read_call.h"
#include "engine/sampling/batch.h"

namespace aethergraph {

// A list of node ids, divided among the shards. Of three shards, the ids 4 0 7
// have the owners 1 0 1, and the shares {0}, {4, 7} and {}.
struct Division {
  Division(std::span<const int64_t> ids, uint32_t shards);

  std::vector<uint16_t> owners;
  std::vector<std::vector<int64_t>> shares;
};

class RowMerger {
 public:
  // `calls` has each shard's RowsQuery, or null if the shard was not asked. At
  // least one was.
  explicit RowMerger(std::span<const std::shared_ptr<ReadCall>> calls);
  ~RowMerger();

  // Merges the next array of each reply, which holds that shard's share.
  absl::StatusOr<Field> Next(const Division& division);
  // Waits for the ends of the replies.
  absl::Status Finish();

  // After an error, this is the shard whose reply was being read.
  uint32_t last_read() const { return last_read_; }

 private:
  class Reply;

  absl::Status MergeDense(const Division& division, Array& out);
  absl::Status MergeRagged(const Division& division, Array& out);
  Reply& Read(uint32_t shard);

  std::vector<std::unique_ptr<Reply>> replies_;  // Null as in `calls`.
  std::vector<uint32_t> asked_;
  BlockPool* pool_ = nullptr;  // For the results.
  uint32_t last_read_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_ROW_MERGER_H_
