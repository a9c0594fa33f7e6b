// The client's side of the shared-memory transport; graph.proto has the
// protocol.

#ifndef AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_

#include <cstdint>
#include <memory>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/base/mutex.h"
#include "engine/memory/block_pool.h"
#include "engine/os/descriptor.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// A client's mapping of the memory that the daemon writes its replies to.
// Arrays taken from it stay valid after it, or the daemon, has gone.
// Thread-safe.
class SharedRegion {
 public:
  // Asks the daemon that made `offer` for a region, and maps it. If the daemon
  // refuses, the error has its reason.
  static absl::StatusOr<std::shared_ptr<SharedRegion>> Attach(
      const v1::GetSharedMemoryResponse& offer, absl::Duration timeout);

  SharedRegion(Descriptor socket, uint64_t session, const Buffer& region)
      : socket_(std::move(socket)), session_(session), blocks_(region) {}

  // OpenCall returns the state to send with a request. Until CloseCall, the
  // daemon does not reuse the blocks that it lends to that call.
  v1::SharedMemoryState OpenCall();
  void CloseCall(uint64_t call);

  // Returns an array that the daemon lent to an open call. If the user keeps so
  // many that the daemon would run out of room, returns a copy in `overflow`.
  absl::StatusOr<Buffer> Take(uint64_t offset, uint64_t size,
                              BlockPool& overflow);

 private:
  const Descriptor socket_;  // The session lasts while this is open.
  const uint64_t session_;
  BlockPool blocks_;  // Records which blocks the client holds.

  Mutex mutex_;
  uint64_t next_call_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<uint64_t> open_calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_
