#include "client/transport/shared_region.h"

#include <algorithm>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/local_socket.h"

namespace aethergraph {

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Attach(
    const v1::GetSharedMemoryResponse& offer, absl::Duration timeout) {
  absl::StatusOr<Descriptor> socket = ConnectLocal(offer.socket(), timeout);
  if (absl::IsNotFound(socket.status())) {
    return absl::UnavailableError(
        "it needs the same host and network namespace as the daemon");
  }
  AG_RETURN_IF_ERROR(socket.status());
  // If the daemon has already closed the socket, its reason is waiting there.
  SendNumber(*socket, offer.key()).IgnoreError();
  AG_ASSIGN_OR_RETURN(const LabelledDescriptor memory,
                      ReceiveDescriptor(*socket));
  AG_ASSIGN_OR_RETURN(
      const Buffer region,
      At("this process cannot map a region of the daemon's --pool-size",
         MapSharedMemory(memory.descriptor)));
  return std::make_shared<SharedRegion>(*std::move(socket), memory.label,
                                        region);
}

v1::SharedMemoryState SharedRegion::OpenCall() {
  v1::SharedMemoryState state;
  state.set_session(session_);
  // A call takes its blocks before it closes. So if the open calls are listed
  // before the held blocks, every block still needed is in one of the lists.
  {
    const MutexLock lock(mutex_);
    state.set_call(next_call_);
    state.mutable_open_calls()->Assign(open_calls_.begin(), open_calls_.end());
    open_calls_.insert(next_call_++);
  }
  const std::vector<uint64_t> held = blocks_.LentOffsets();
  state.mutable_held_offsets()->Assign(held.begin(), held.end());
  return state;
}

void SharedRegion::CloseCall(uint64_t call) {
  const MutexLock lock(mutex_);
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
