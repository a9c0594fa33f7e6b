#ifndef AETHERGRAPH_CLIENT_REMOTE_SOURCE_H_
#define AETHERGRAPH_CLIENT_REMOTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/source.h"
#include "engine/base/block_pool.h"

namespace aethergraph {

// How large arrays travel. Requests always go by gRPC.
enum class Transport : uint8_t {
  kAuto,  // Shared memory if the daemon is on this host, else TCP.
  kSharedMemory,
  kTcp,
};

absl::StatusOr<Transport> ParseTransport(std::string_view name);

struct ConnectOptions {
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::Seconds(60);  // Of each call.
  size_t pool_bytes = kDefaultPoolBytes;
};

// A graph in a daemon. It carries on when the daemon is restarted, but not in a
// forked child: gRPC cannot.
class RemoteSource : public Source {
 public:
  // `address` is HOST:PORT. Fails if no daemon answers there.
  static absl::StatusOr<std::shared_ptr<RemoteSource>> Connect(
      const std::string& address, const ConnectOptions& options = {},
      Cancelled cancelled = NeverCancelled);

  // Never kAuto.
  virtual Transport transport() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_REMOTE_SOURCE_H_
