// Lets the members of a cluster elect their primary through etcd.
//
// etcd holds two keys: the primary, under its lease, and the set of members
// that are in sync. Invariants:
// 1. A change is committed only once each member of the set has synced it.
// 2. Only the holder of the lease changes the set, by a transaction that fails
//    if either key has changed.
// 3. Only a member of the set takes the lease, and it stops following before it
//    leads.
// So a deposed primary can commit nothing, whatever its clock says: its
// successor is in its set, will not sync its frames, and cannot be removed by
// it. The lease decides only how soon a dead primary is replaced.
// tests/slow/cluster.pml checks this protocol.

#ifndef AETHERGRAPH_SERVER_REPLICATION_CLUSTER_H_
#define AETHERGRAPH_SERVER_REPLICATION_CLUSTER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "server/replication/etcd.h"
#include "server/replication/records.pb.h"
#include "server/replication/role.h"

namespace aethergraph {

// Thread-safe.
class Cluster {
 public:
  // Takes part in elections until the result is destroyed. A primary then gives
  // up its lease, so that another takes over at once. `role` must outlive it.
  static absl::StatusOr<std::unique_ptr<Cluster>> Join(Role& role);

  // Takes over even if this member is not in sync, unless there is a primary.
  absl::Status Force();

 private:
  using Clock = std::chrono::steady_clock;

  // What etcd holds. A revision is zero if its key is absent.
  struct View {
    records::Primary primary;
    int64_t primary_revision = 0;
    records::InSync in_sync;
    int64_t in_sync_revision = 0;
  };

  // What a member remembers while it is the primary.
  struct Tenure {
    uint64_t term = 0;
    uint64_t forced_term = 0;  // See records.proto.
    int64_t lease = 0;
    int64_t primary_revision = 0;
    int64_t in_sync_revision = 0;
    // The other members in the set. It is unset while a change is in doubt.
    std::optional<Members> recorded = std::nullopt;
    Clock::time_point renewed;
  };

  Cluster(Role& role, std::string name, Etcd etcd);

  void RunUntilStopped(const std::stop_token& stop);
  absl::StatusOr<View> Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status FollowOrTakeOver() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Fails, with the reason, unless this member may take the vacant lease.
  absl::Status CheckEligible(const View& view) const;
  absl::Status TakeOver(const View& view) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status KeepLeading(Tenure& tenure)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These two return false if the lease has been lost.
  absl::StatusOr<bool> Renew(Tenure& tenure)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<bool> RecordInSync(Tenure& tenure)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Resign(std::string_view why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Etcd::Put InSyncPut(const Members& others, const Tenure& tenure) const;

  Role& role_;
  Feed& feed_;
  const std::chrono::seconds lease_;
  const std::string name_;
  const std::string folder_;
  const std::string primary_key_ = folder_ + "primary";
  const std::string in_sync_key_ = folder_ + "in-sync";
  const Clock::time_point start_ = Clock::now();

  Mutex mutex_;
  Etcd etcd_ ABSL_GUARDED_BY(mutex_);
  std::optional<Tenure> tenure_ ABSL_GUARDED_BY(mutex_);
  // The revision and the term of the primary that this member follows.
  std::pair<int64_t, uint64_t> followed_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_CLUSTER_H_
