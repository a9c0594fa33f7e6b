#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REMOTE_SOURCE_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REMOTE_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/source.h"
#include "client/transport/connect_options.h"

namespace aethergraph {

absl::StatusOr<Transport> ParseTransport(std::string_view name);

// What a daemon is to the other copies of its graph; see replication.proto.
struct DaemonRole {
  enum class Kind : uint8_t { kAlone, kReadOnly, kPrimary, kFollower };

  bool replicates() const { return kind >= Kind::kPrimary; }
  bool LeadsIn(uint64_t that_term) const {
    return kind == Kind::kPrimary && term == that_term;
  }

  Kind kind = Kind::kAlone;
  uint64_t identity = 0;
  uint64_t term = 0;
  uint64_t epoch = 0;
  std::string primary = {};
  Shard shard = {};
  uint64_t fingerprint = 0;
  uint64_t run = 0;
};

// Names the contents of an epoch, which copies that have parted do not share.
struct EpochName {
  uint64_t epoch = 0;
  uint64_t run = 0;
};

// The epoch that a query reads: that of a lease, one that a shard still keeps,
// or with neither the newest.
struct ReadPoint {
  uint64_t lease = 0;
  std::optional<EpochName> epoch = {};
};

class ReadCall;

struct PinnedEpoch {
  std::shared_ptr<Source> source;
  EpochName name;
};

// A graph in a daemon. It carries on when the daemon is restarted, but not in a
// forked child: gRPC cannot.
class RemoteSource : public Source {
 public:
  // `address` is HOST:PORT. Fails if no daemon answers there.
  static absl::StatusOr<std::shared_ptr<RemoteSource>> Connect(
      const std::string& address, const ConnectOptions& options = {},
      Cancelled cancelled = NeverCancelled);

  // Returns the transport that is in use, which is never kAuto.
  virtual Transport transport() const = 0;

  // A number that has changed if the connection was lost since it was last
  // asked. The daemon may then have been restarted on another graph.
  virtual uint64_t disconnections() const { return 0; }

  // Pins the snapshot of a lease that is still held, under a new lease.
  virtual absl::StatusOr<std::shared_ptr<Source>> PinAgain(
      uint64_t lease, Cancelled cancelled) = 0;

  // Does the same for a snapshot on shards. It needs a connection to those
  // shards.
  virtual absl::StatusOr<std::shared_ptr<Source>> PinOnShardsAgain(
      const SnapshotName&, Cancelled) {
    return absl::FailedPreconditionError("these daemons are not shards");
  }

  // Lists the addresses of each shard's replicas, if this source reads shards.
  virtual std::vector<std::vector<std::string>> shards() const { return {}; }

  // These four need a connection to one daemon; replication.proto has the
  // rules.
  virtual absl::StatusOr<DaemonRole> GetRole(Cancelled) { return NeedsOne(); }
  // Returns the addresses of the old primaries that did not answer.
  virtual absl::StatusOr<std::vector<std::string>> Promote(Cancelled) {
    return NeedsOne();
  }
  // Without a name, it pins the newest epoch.
  virtual absl::StatusOr<PinnedEpoch> PinEpoch(std::optional<EpochName>,
                                               Cancelled) {
    return NeedsOne();
  }
  // Sends a query, and does not wait for the answer. The source and `cancelled`
  // must outlive the call.
  virtual absl::StatusOr<std::shared_ptr<ReadCall>> StartRead(const Query&,
                                                              const ReadPoint&,
                                                              Cancelled) {
    return NeedsOne();
  }

  // Returns the daemon's metrics, in Prometheus's text format.
  virtual absl::StatusOr<std::string> Metrics(Cancelled cancelled) = 0;

  // See WriteBackup. The timeout is for each piece.
  virtual absl::Status Backup(const std::filesystem::path& target,
                              Cancelled cancelled) = 0;
  absl::StatusOr<uint64_t> BackUpTo(const std::filesystem::path& target,
                                    Cancelled cancelled) override;

 protected:
  static absl::Status NeedsOne() {
    return absl::FailedPreconditionError(
        "this cannot be asked of a list of daemons: connect to one daemon");
  }
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REMOTE_SOURCE_H_
