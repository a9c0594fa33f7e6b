#ifndef AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "engine/memory/block_pool.h"

namespace aethergraph {

// How large arrays travel. Requests always go by gRPC.
enum class Transport : uint8_t {
  kAuto,  // Shared memory if the daemon is on this host, else TCP.
  kSharedMemory,
  kTcp,
};

struct Secrets;

// docs/security.md describes these. An empty string means that one is not
// given.
struct Credentials {
  std::string token = {};
  std::string token_file = {};
  bool tls = false;         // Each member below implies it.
  std::string tls_ca = {};  // By default, the system's authorities.
  std::string tls_cert = {};
  std::string tls_key = {};
  // The name in the daemon's certificate, if it is not that of the address.
  std::string server_name = {};
  // What the files hold. Connections that share this also share the last good
  // files. By default, each reads its own.
  std::shared_ptr<const Secrets> secrets = nullptr;
};

// The newest epoch that a connection has written or read. Thread-safe.
class SeenEpoch {
 public:
  explicit SeenEpoch(uint64_t epoch = 0) : epoch_(epoch) {}

  uint64_t value() const { return epoch_; }
  void Raise(uint64_t epoch) {
    uint64_t old = epoch_;
    while (old < epoch && !epoch_.compare_exchange_weak(old, epoch)) {
    }
  }

 private:
  std::atomic<uint64_t> epoch_;
};

struct ConnectOptions {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::Seconds(60);  // The limit for each call.
  size_t pool_bytes = kDefaultPoolBytes;
  Credentials credentials = {};
  // How long writes, and reads of the schema, wait for a daemon that is down.
  absl::Duration patience = absl::Seconds(5);
  // No primary or follower answers from an epoch older than this. Connections
  // may share one. By default, each has its own.
  std::shared_ptr<SeenEpoch> seen = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_CONNECT_OPTIONS_H_
