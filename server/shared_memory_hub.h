// The daemon's side of the shared-memory transport; graph.proto has the
// protocol.
//
// Each client has a region of its own. The daemon only ever writes there, and
// keeps its record of the lent blocks in private memory, so a client can harm
// no one but itself. When the client's socket closes, for whatever reason, the
// daemon unmaps the region, and the kernel frees it with its last mapping.

#ifndef AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_
#define AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/memory/block_pool.h"
#include "engine/os/descriptor.h"
#include "prometheus/gauge.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// One client's region, and the blocks of it that are lent to the client.
// Thread-safe.
class SharedMemorySession {
 public:
  explicit SharedMemorySession(const Buffer& region)
      : pool_(region, BlockPool::IdlePages::kKeep) {}

  // Allocates the arrays of the client's replies in the region.
  BlockPool& pool() { return pool_; }

  // Takes back each block that was lent to an earlier call, unless `state`
  // lists that call as open or the block as held.
  void Settle(const v1::SharedMemoryState& state);

  // Keeps `block` for the client until Settle takes it back, and returns its
  // offset in the region. Returns nothing if the block is outside the region or
  // too small to be worth lending; the caller then sends its bytes.
  std::optional<uint64_t> Lend(uint64_t call, const Buffer& block);

 private:
  struct Loan {
    uint64_t call;
    uint64_t offset;
    Buffer block;
  };

  BlockPool pool_;
  Mutex mutex_;
  std::vector<Loan> loans_ ABSL_GUARDED_BY(mutex_);
};

// Hands out sessions over a Unix socket, on a thread of its own. Thread-safe.
class SharedMemoryHub {
 public:
  static constexpr size_t kMaxSessions = 256;

  // Each session gets `region_bytes` of shared memory. The gauge must outlive
  // the hub.
  static absl::StatusOr<std::unique_ptr<SharedMemoryHub>> Start(
      size_t region_bytes, prometheus::Gauge& session_count);
  ~SharedMemoryHub();

  // The id of the hub's socket, for ConnectLocal.
  uint64_t socket_id() const { return socket_id_; }
  // The secret that a client must send to get a session.
  uint64_t key() const { return key_; }

  // Returns null if there is no such session.
  std::shared_ptr<SharedMemorySession> Find(uint64_t id);

 private:
  struct Client {
    Descriptor socket;
    uint64_t session;
  };

  SharedMemoryHub(uint64_t socket_id, Descriptor listener, size_t region_bytes,
                  prometheus::Gauge& session_count);

  void Serve(const std::stop_token& stop);
  absl::Status AcceptConnection();
  // Reads the key from one of `awaiting_key_`, and answers with a session or
  // with the reason why there is none.
  void AnswerKey(int fd);
  // On success, moves `socket` to `clients_`.
  absl::Status OpenSession(Descriptor& socket);
  void CloseSession(int fd);

  const uint64_t socket_id_;
  const uint64_t key_;
  const Descriptor listener_;
  const size_t region_bytes_;
  prometheus::Gauge& session_count_;

  // Only the hub's thread uses these two.
  std::deque<Descriptor> awaiting_key_;  // New connections, the oldest first.
  std::map<int, Client> clients_;        // Those with a session, by socket.

  Mutex mutex_;
  std::map<uint64_t, std::shared_ptr<SharedMemorySession>> sessions_
      ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_
