#ifndef AETHERGRAPH_SERVER_SERVER_H_
#define AETHERGRAPH_SERVER_SERVER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/process.h"
#include "engine/store/store.h"
#include "prometheus/collectable.h"
#include "rdma/device.h"
#include "server/access.h"
#include "server/health.h"
#include "server/ingest/ingest.h"
#include "server/limits.h"
#include "server/replication/options.h"
#include "server/retention.h"

namespace aethergraph {

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  Path path = {};  // The store's path, which backups copy.
  AccessPolicy access = {};
  // The reads that may compute at once. Zero means one for each core, or two if
  // features are on disk, so that one samples while another waits for the disk.
  size_t threads = 0;
  size_t queue_length = 256;
  // The size of the reply pool that TCP clients share, and of each
  // shared-memory client's own. Zero means DefaultPoolBytes().
  size_t pool_bytes = 0;
  std::chrono::milliseconds lease_term = std::chrono::seconds(15);
  Limits limits = {};
  IngestOptions ingest = {};
  RetentionOptions retention = {};
  ReplicationOptions replication = {};
  // The RDMA device that exports the store's resident tables, or null for none.
  std::shared_ptr<const Device> rdma = nullptr;
  // The server marks this as stopped if the store is read-only. Whoever opens a
  // live store does so from LiveOptions::on_writes_stopped.
  std::shared_ptr<Health> health = std::make_shared<Health>();
};

// Serves a store until it is destroyed. Calls in progress then have a few
// seconds to finish before they are cancelled.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      std::shared_ptr<Store> store, const ServerOptions& options);
  virtual ~Server() = default;

  // The number of reads that may compute at once.
  virtual size_t threads() const = 0;

  // The HOST:PORT that gRPC has bound.
  virtual std::string address() const = 0;

  // The result must not be collected once destruction of the server begins.
  virtual std::shared_ptr<prometheus::Collectable> metrics() const = 0;
  // See Ingest::addresses. A follower has bound none.
  virtual std::map<std::string, std::string> ingest_addresses() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_SERVER_H_
