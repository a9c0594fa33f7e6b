// The daemon's side of the shared-memory transport; graph.proto has the
// protocol.
//
// Each client has a region of its own. The daemon only ever writes there, and
// keeps its records of what is lent in private memory, so a client can harm no
// one but itself. When the client's socket closes, for whatever reason, the
// daemon lets go of the region, and the kernel frees it with its last mapping.

#ifndef AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_
#define AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/memory/block_pool.h"
#include "engine/os/descriptor.h"
#include "prometheus/gauge.h"
#include "proto/graph.pb.h"

namespace aethergraph {

// Thread-safe.
class SharedMemorySession {
 public:
  explicit SharedMemorySession(const Buffer& region)
      : pool_(region, BlockPool::IdlePages::kKeep) {}

  BlockPool& pool() { return pool_; }

  // Takes back what the client no longer needs.
  void Settle(const v1::SharedMemoryState& state);

  // Keeps `block` for the client and returns its offset, unless it is outside
  // the region or too small to be worth a loan.
  std::optional<uint64_t> Lend(uint64_t call, const Buffer& block);

 private:
  struct Loan {
    uint64_t call;
    uint64_t offset;
    Buffer block;
  };

  BlockPool pool_;
  std::mutex mutex_;
  std::vector<Loan> loans_;
};

// Hands out sessions over a Unix socket, on a thread of its own. Thread-safe.
class SharedMemoryHub {
 public:
  static constexpr size_t kMaxSessions = 256;

  static absl::StatusOr<std::unique_ptr<SharedMemoryHub>> Start(
      size_t region_bytes, prometheus::Gauge& session_count);
  ~SharedMemoryHub();

  uint64_t socket_id() const { return socket_id_; }
  // What a client must send to get a session.
  uint64_t key() const { return key_; }

  // Null if there is no such session.
  std::shared_ptr<SharedMemorySession> Find(uint64_t id);

 private:
  struct Client {
    Descriptor socket;
    uint64_t session;
  };

  SharedMemoryHub(uint64_t socket_id, Descriptor listener, size_t region_bytes,
                  prometheus::Gauge& session_count);

  void Serve(const std::stop_token& stop);
  absl::Status Accept();
  absl::Status Admit(int waiting);
  void Dismiss(int socket);

  const uint64_t socket_id_;
  const uint64_t key_;
  const Descriptor listener_;
  const size_t region_bytes_;
  prometheus::Gauge& session_count_;

  // Only the hub's thread uses these two.
  std::deque<Descriptor> waiting_;  // Yet to send the key, the oldest first.
  std::map<int, Client> clients_;   // By socket.
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<SharedMemorySession>> sessions_;
  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_SHARED_MEMORY_HUB_H_
