#ifndef AETHERGRAPH_RDMA_CARD_FEED_H_
#define AETHERGRAPH_RDMA_CARD_FEED_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/base/cancel.h"
#include "rdma/read_queue.h"
#include "rdma/remote_table.h"
#include "rdma/stage.h"

namespace aethergraph {

// Fills the parts of a stage by RDMA, over one or more queue pairs of a card.
//
// A card has only a few reads outstanding on each queue pair, often 16, so one
// pair cannot fill a fast link with small rows. Each fill is cut into chains,
// which go to the queues in turn: chain n to queue n % queues.size(). A fill
// may have more chains than the queues hold at once.
class CardFeed final : public Feed {
 public:
  // `queues` are of one card, and `key` is the local key of the stage's
  // registration with it. All the arguments must outlive the feed.
  CardFeed(std::span<ReadQueue* const> queues, uint32_t key,
           const RemoteTable& table, size_t slot_bytes, Cancelled cancelled)
      : queues_(queues),
        key_(key),
        table_(table),
        slot_bytes_(slot_bytes),
        cancelled_(cancelled) {}

  size_t SlotsPerFill(size_t room) const override;
  absl::Status Start(WantedRows wanted, size_t part,
                     std::byte* address) override;
  absl::Status Finish() override;

 private:
  absl::Status PostChain(WantedRows wanted, std::byte* address);
  absl::Status AwaitChain();

  const std::span<ReadQueue* const> queues_;
  const uint32_t key_;
  const RemoteTable& table_;
  const size_t slot_bytes_;
  const Cancelled cancelled_;
  std::vector<RemoteSlot> slots_;  // Scratch space for PostChain.
  size_t chains_posted_ = 0;
  size_t chains_done_ = 0;
  size_t fills_started_ = 0;
  size_t fills_finished_ = 0;
  // For each of the two fills in flight, `chains_posted_` after its last chain.
  std::array<size_t, 2> fill_ends_ = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_CARD_FEED_H_
