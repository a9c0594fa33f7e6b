#ifndef AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_
#define AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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
#include "rdma/topology.h"

namespace aethergraph {

// The settings of an RdmaFeatureClient.
struct RdmaOptions {
  // With the name "auto", `paths` chooses among all the usable cards.
  DeviceOptions device = {};
  absl::Duration timeout = absl::Seconds(60);  // The limit for each gather.
  // How many more times a row that was read during a write (a torn row) is read
  // by RDMA, before it is fetched by gRPC.
  size_t retries = 3;
  // The budget of the pool that results on the host come from.
  size_t pool_bytes = kDefaultPoolBytes;
  Credentials credentials = {};
  // The most queue pairs that one gather reads by, from 1 to 64.
  size_t queue_pairs = 4;
  PathOptions paths = {};
};

// Which attribute a gather reads, and where the rows go.
struct GatherOptions {
  std::string_view attribute = "x";
  // It may be empty if the default node type has the attribute, or if only one
  // type has.
  std::string_view node_type = "";
  int gpu = GatheredRows::kHost;  // A GPU's ordinal, or kHost.
  // If it is set, it supplies the memory of the result. A gather that starts
  // again calls it again, and has then stopped using the earlier memory. It
  // should fail with ABORTED or RESOURCE_EXHAUSTED.
  RowAllocator allocator = nullptr;
  // If set, the gather fills only a part of a larger result: the row of ids[i]
  // goes to positions[i], which is below `result_rows`.
  struct Part {
    std::span<const uint32_t> positions;
    size_t result_rows;
  };
  std::optional<Part> part = std::nullopt;
};

// Reads node attributes straight from the memory of a daemon that runs with
// --rdma. No row is torn, and each was the newest at some moment of the gather,
// but different rows may be of different epochs. The client reconnects if the
// daemon restarts. Thread-safe.
//
// The daemon tells the client where the rows are in an advertisement, which the
// client asks for again when it meets an id or a name that is new to it.
class RdmaFeatureClient {
 public:
  // Totals since the client connected.
  struct Stats {
    uint64_t rows = 0;           // Rows that gathers returned.
    uint64_t retried_rows = 0;   // Repeated reads of torn rows.
    uint64_t fallback_rows = 0;  // Rows fetched by gRPC.
    uint64_t refreshes = 0;      // Advertisements received.
    uint64_t connections = 0;    // RDMA connections made.
    // Where the card writes for the newest gather, such as "host memory".
    std::string staging = {};
  };

  // How rows reach the host or one GPU.
  struct PathInUse {
    std::string card;  // Such as "mlx5_0".
    bool gpu_direct = false;
    // The error by which a better path was given up, or empty.
    std::string reason = {};
  };

  // `address` is the daemon's HOST:PORT for gRPC.
  static absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> Connect(
      const std::string& address, const RdmaOptions& options = {},
      Cancelled cancelled = NeverCancelled);
  virtual ~RdmaFeatureClient() = default;

  // Returns the row of each of `ids`, in that order.
  absl::StatusOr<GatheredRows> Gather(std::span<const int64_t> ids,
                                      const GatherOptions& options = {},
                                      Cancelled cancelled = NeverCancelled) {
    return GatherRows(ids, options, cancelled);
  }

  // Returns an error if that is too many ids for one gather.
  static absl::Status CheckCount(size_t ids);

  // Whether the latest advertisement lists the attribute.
  virtual bool Exports(std::string_view node_type,
                       std::string_view attribute) const = 0;
  virtual Stats stats() const = 0;
  // The path that the next gather to `gpu`, an ordinal or kHost, will try
  // first.
  virtual absl::StatusOr<PathInUse> PathTo(int gpu) = 0;

 private:
  virtual absl::StatusOr<GatheredRows> GatherRows(std::span<const int64_t> ids,
                                                  const GatherOptions& options,
                                                  Cancelled cancelled) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_RDMA_RDMA_FEATURE_CLIENT_H_
