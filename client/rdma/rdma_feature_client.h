#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/transport/connect_options.h"
#include "engine/base/cancel.h"
#include "engine/memory/block_pool.h"
#include "rdma/device.h"
#include "rdma/stage.h"

namespace aethergraph {

struct RdmaOptions {
  DeviceOptions device = {};
  absl::Duration timeout = absl::Seconds(60);  // Of each gather.
  size_t retries = 3;  // Further reads of a torn row, before gRPC fetches it.
  size_t pool_bytes = kDefaultPoolBytes;
  Credentials credentials = {};
};

struct GatherOptions {
  std::string_view attribute = "x";
  std::string_view node_type = "";  // Empty if only one has the attribute.
  int gpu = GatheredRows::kHost;
};

// Reads node attributes straight from the memory of a daemon that runs with
// --rdma. Each row is whole, and the newest at some moment of the gather; rows
// are not of one epoch. It carries on when the daemon is restarted.
// Thread-safe.
class RdmaFeatureClient {
 public:
  struct Stats {
    uint64_t rows = 0;
    uint64_t retried_rows = 0;   // Reads that were made again.
    uint64_t fallback_rows = 0;  // Fetched by gRPC.
    uint64_t refreshes = 0;      // Of the advertisement.
    uint64_t connections = 0;    // Made so far.
    std::string staging = {};    // Where the newest of them has slots land.
  };

  // `address` is the daemon's HOST:PORT for gRPC.
  static absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> Connect(
      const std::string& address, const RdmaOptions& options = {},
      Cancelled cancelled = NeverCancelled);
  virtual ~RdmaFeatureClient() = default;

  absl::StatusOr<GatheredRows> Gather(std::span<const int64_t> ids,
                                      const GatherOptions& options = {},
                                      Cancelled cancelled = NeverCancelled) {
    return GatherRows(ids, options, cancelled);
  }

  // Whether one gather takes so many ids.
  static absl::Status CheckCount(size_t ids);

  // As of the last advertisement.
  virtual bool Exports(std::string_view node_type,
                       std::string_view attribute) const = 0;
  virtual Stats stats() const = 0;

 private:
  virtual absl::StatusOr<GatheredRows> GatherRows(std::span<const int64_t> ids,
                                                  const GatherOptions& options,
                                                  Cancelled cancelled) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_
