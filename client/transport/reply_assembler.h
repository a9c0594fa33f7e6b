#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REPLY_ASSEMBLER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REPLY_ASSEMBLER_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/transport/shared_region.h"
#include "engine/memory/block_pool.h"
#include "engine/sampling/batch.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// Makes a Batch from the messages of one reply. Chunks are copied once, from
// gRPC's read buffers to their final place.
class ReplyAssembler {
 public:
  // `region` is null if the request offered no shared memory.
  ReplyAssembler(BlockPool& pool, SharedRegion* region)
      : pool_(pool), region_(region) {}

  absl::Status Add(const v1::Reply& reply);
  absl::StatusOr<Batch> Finish() &&;

 private:
  absl::Status AddArray(const v1::ArrayHeader& header);
  absl::Status AddBytes(std::string_view bytes);

  BlockPool& pool_;
  SharedRegion* const region_;
  bool started_ = false;
  Batch batch_;
  // What is left of each streamed array.
  std::vector<std::span<std::byte>> unfilled_;
  size_t filling_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLY_ASSEMBLER_H_
