#include "rdma/card_feed.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {

// A fill of whole chains keeps the queues fullest.
size_t CardFeed::SlotsPerFill(size_t room) const {
  const size_t chain = queues_.front()->max_chain_length();
  return room < chain * queues_.size() ? room : room - room % chain;
}

absl::Status CardFeed::Start(WantedRows wanted, size_t part,
                             std::byte* address) {
  // Await checks for cancellation only when it has to wait, which with a fast
  // card may be never.
  if (part + 1 == Stage::kParts) AG_RETURN_IF_ERROR(CheckCancelled(cancelled_));
  const size_t length =
      std::min(queues_.front()->max_chain_length(),
               (wanted.size() + queues_.size() - 1) / queues_.size());
  for (size_t first = 0; first < wanted.size(); first += length) {
    AG_RETURN_IF_ERROR(PostChain(
        wanted.subspan(first, std::min(length, wanted.size() - first)),
        address + first * slot_bytes_));
  }
  fill_ends_[fills_started_++ % fill_ends_.size()] = chains_posted_;
  return absl::OkStatus();
}

absl::Status CardFeed::Finish() {
  const size_t end = fill_ends_[fills_finished_++ % fill_ends_.size()];
  while (chains_done_ < end) AG_RETURN_IF_ERROR(AwaitChain());
  return absl::OkStatus();
}

absl::Status CardFeed::PostChain(WantedRows wanted, std::byte* address) {
  slots_.clear();
  for (const WantedRow row : wanted) slots_.push_back(table_.SlotOf(row.id));
  if (chains_posted_ - chains_done_ ==
      ReadQueue::kChainsInFlight * queues_.size()) {
    AG_RETURN_IF_ERROR(AwaitChain());
  }
  ReadQueue& queue = *queues_[chains_posted_++ % queues_.size()];
  return queue.Post(slots_, slot_bytes_, address, key_);
}

absl::Status CardFeed::AwaitChain() {
  return queues_[chains_done_++ % queues_.size()]->Await(cancelled_);
}

}  // namespace aethergraph
