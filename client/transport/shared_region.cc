#include "client/transport/shared_region.h"

#include <algorithm>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/local_socket.h"

namespace aethergraph {

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Attach(
    const v1::GetSharedMemoryResponse& offer, absl::Duration timeout) {
  AG_ASSIGN_OR_RETURN(Descriptor socket, ConnectLocal(offer.socket(), timeout));
  AG_RETURN_IF_ERROR(SendLabel(socket, offer.key()));
  AG_ASSIGN_OR_RETURN(const LabelledDescriptor memory,
                      ReceiveDescriptor(socket));
  AG_ASSIGN_OR_RETURN(const Buffer region, MapSharedMemory(memory.descriptor));
  return std::make_shared<SharedRegion>(std::move(socket), memory.label,
                                        region);
}

v1::SharedMemoryState SharedRegion::OpenCall() {
  v1::SharedMemoryState state;
  state.set_session(session_);
  // A call takes its blocks before it closes, so with the calls listed first,
  // every block that is needed is in one list or the other.
  {
    const std::scoped_lock lock(mutex_);
    state.set_call(next_call_);
    state.mutable_open_calls()->Assign(open_calls_.begin(), open_calls_.end());
    open_calls_.insert(next_call_++);
  }
  const std::vector<uint64_t> held = blocks_.LentOffsets();
  state.mutable_held_offsets()->Assign(held.begin(), held.end());
  return state;
}

void SharedRegion::CloseCall(uint64_t call) {
  const std::scoped_lock lock(mutex_);
  open_calls_.erase(call);
}

absl::StatusOr<Buffer> SharedRegion::Take(uint64_t offset, uint64_t size,
                                          BlockPool& overflow) {
  const bool crowded = blocks_.WouldBeCrowded(size);
  AG_ASSIGN_OR_RETURN(Buffer block, blocks_.Claim(offset, size));
  if (!crowded) return block;
  AG_ASSIGN_OR_RETURN(Buffer copy, overflow.Allocate(size));
  std::ranges::copy(block.bytes(), copy.data());
  return copy;
}

}  // namespace aethergraph
