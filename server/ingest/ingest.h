#ifndef AETHERGRAPH_SERVER_INGEST_INGEST_H_
#define AETHERGRAPH_SERVER_INGEST_INGEST_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/event.h"
#include "engine/store/store.h"
#include "prometheus/registry.h"

namespace aethergraph {

// The flags that docs/ingest.md describes. An empty string means that the flag
// was not given.
struct IngestOptions {
  // Returns whether any source of events is configured.
  bool any() const { return !udp.empty() || !xdp.empty() || !kafka.empty(); }

  std::optional<EventIds> event_ids;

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
  // `store` and `registry` must outlive the result. `insecure` allows receiving
  // unsigned datagrams on an address beyond loopback.
  static absl::StatusOr<std::unique_ptr<Ingest>> Start(
      Store& store, prometheus::Registry& registry,
      const IngestOptions& options, bool insecure);
  virtual ~Ingest() = default;

  // Finds the mistakes in the options that it can without starting anything.
  static absl::Status Check(const IngestOptions& options, bool insecure);

  // Returns the addresses that are bound, under the keys "udp" and "xdp".
  virtual std::map<std::string, std::string> addresses() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_INGEST_H_
