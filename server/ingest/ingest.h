#ifndef AETHERGRAPH_SERVER_INGEST_INGEST_H_
#define AETHERGRAPH_SERVER_INGEST_INGEST_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/store.h"
#include "prometheus/registry.h"

namespace aethergraph {

// As the flags of docs/ingest.md. Empty text turns a thing off.
struct IngestOptions {
  bool any() const { return !udp.empty() || !xdp.empty() || !kafka.empty(); }

  std::string udp;
  std::string xdp;
  std::string key_file;
  size_t buffer_bytes = size_t{16} << 20;
  bool busy_poll = false;

  std::string kafka;
  std::string kafka_config;
  std::vector<std::string> kafka_options;
  bool stop_at_bad_message = false;
  // Called once, from another thread, if the daemon should exit.
  std::function<void(const absl::Status&)> on_fatal = [](const absl::Status&) {
  };
};

// Streams events into a store until it is destroyed.
class Ingest {
 public:
  // The store and the registry outlive it. `insecure` allows datagrams without
  // a key beyond loopback.
  static absl::StatusOr<std::unique_ptr<Ingest>> Start(
      Store& store, prometheus::Registry& registry,
      const IngestOptions& options, bool insecure);
  virtual ~Ingest() = default;

  // As bound, under "udp" and "xdp".
  virtual std::map<std::string, std::string> addresses() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_INGEST_H_
