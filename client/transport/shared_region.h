// The client's side of the shared-memory transport; graph.proto has the
// protocol.

#ifndef AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/memory/block_pool.h"
#include "engine/os/descriptor.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// Thread-safe. Arrays taken from it outlive it, and the daemon.
class SharedRegion {
 public:
  static absl::StatusOr<std::shared_ptr<SharedRegion>> Attach(
      const v1::GetSharedMemoryResponse& offer, absl::Duration timeout);

  SharedRegion(Descriptor socket, uint64_t session, const Buffer& region)
      : socket_(std::move(socket)), session_(session), blocks_(region) {}

  // Bracket a call. Between the two, what it is lent stays put.
  v1::SharedMemoryState OpenCall();
  void CloseCall(uint64_t call);

  // An array that the daemon lent to an open call. If the user is keeping so
  // many that the daemon would run out of room, it is a copy in `overflow`.
  absl::StatusOr<Buffer> Take(uint64_t offset, uint64_t size,
                              BlockPool& overflow);

 private:
  const Descriptor socket_;  // The session lasts while this is open.
  const uint64_t session_;
  BlockPool blocks_;  // Records which are held.

  std::mutex mutex_;
  uint64_t next_call_ = 0;
  std::set<uint64_t> open_calls_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_SHARED_REGION_H_
