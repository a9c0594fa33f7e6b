#ifndef AETHERGRAPH_SERVER_SERVER_H_
#define AETHERGRAPH_SERVER_SERVER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/memory/block_pool.h"
#include "engine/os/process.h"
#include "engine/store/store.h"
#include "prometheus/collectable.h"
#include "rdma/device.h"
#include "server/access.h"
#include "server/ingest/ingest.h"
#include "server/limits.h"

namespace aethergraph {

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  Path path = {};  // Of the store, for backups.
  AccessPolicy access = {};
  // Zero: one for each core, or two if features are on disk, so that one
  // samples while another waits for its reads.
  size_t threads = 0;
  size_t queue_length = 256;
  // For TCP clients together, and for each shared-memory client.
  size_t pool_bytes = kDefaultPoolBytes;
  std::chrono::milliseconds lease_term = std::chrono::seconds(15);
  Limits limits = {};
  IngestOptions ingest = {};
  // For clients to read the store's resident tables by. Null for none.
  std::shared_ptr<const Device> rdma = nullptr;
};

// Serves a store until it is destroyed. Calls in progress then have a few
// seconds to finish before they are cancelled.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      std::shared_ptr<Store> store, const ServerOptions& options);
  virtual ~Server() = default;

  virtual size_t threads() const = 0;

  // HOST:PORT as bound.
  virtual std::string address() const = 0;
  // Not to be collected once the server is being destroyed.
  virtual std::shared_ptr<prometheus::Collectable> metrics() const = 0;
  virtual const Ingest& ingest() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_SERVER_H_
