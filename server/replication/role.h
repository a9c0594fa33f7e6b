// Makes a daemon a primary or a follower, and changes it from one to the other.
//
// Thread-safe. Each role has a thread, which first waits for the thread of the
// role before. So a daemon has stopped following before it acts as a primary,
// and whoever changes the role never waits for the store.

#ifndef AETHERGRAPH_SERVER_REPLICATION_ROLE_H_
#define AETHERGRAPH_SERVER_REPLICATION_ROLE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/base/mutex.h"
#include "engine/store/store.h"
#include "proto/replication.pb.h"
#include "server/replication/log_receiver.h"
#include "server/replication/options.h"
#include "server/replication/records.pb.h"
#include "server/replication/standing.h"

namespace aethergraph {

class Role {
 public:
  // The references must outlive the role.
  struct Parts {
    Store& store;
    const Path& path;
    const ReplicationOptions& options;
    Health& health;
    prometheus::Registry& registry;
    // Starts what only a primary runs, which stops when the result is
    // destroyed.
    std::function<absl::StatusOr<std::shared_ptr<void>>()> start_streams;
    // Makes the daemon exit.
    std::function<void(const absl::Status&)> on_fatal;
  };

  // Finds the role that the daemon starts in. Call this before serving.
  static absl::StatusOr<std::unique_ptr<Role>> Open(Parts parts);
  ~Role();

  // Starts to act in that role. `address` is where the daemon listens.
  absl::Status Start(const std::string& address);
  // Waits until the daemon leads or is current, or it seems that it will not be
  // soon. Fails if it can never follow its primary.
  absl::Status AwaitFirstContact();
  // Stops the streams or the following, for good.
  void Stop();

  v1::Role Describe() const;
  // Fails if the newest epoch must not be read by a client that has `seen` one.
  absl::Status CheckReadable(uint64_t seen);

  // Fails unless other daemons may have the same epochs as this one.
  absl::Status CheckHasCopies() const;
  // Pins an epoch that another daemon has read; see ReadOptions in graph.proto.
  absl::StatusOr<PinnedSnapshot> PinEpoch(uint64_t epoch, uint64_t run);
  // Returns the run that made the snapshot's epoch; see Lineage.
  uint64_t RunOf(const Snapshot& snapshot) const;

  // Starts a follower's stream; see Feed::Subscribe.
  absl::StatusOr<Feed::Subscription> Subscribe(
      const v1::FollowRequest& greeting, std::function<void()> cancel);

  // These two are for daemons outside a cluster.
  absl::StatusOr<v1::PromoteResponse> Promote(const std::string& reached_at,
                                              Cancelled cancelled);
  absl::StatusOr<v1::FenceResponse> Fence(const v1::FenceRequest& request);

  // Waits until a takeover is complete, and adds the outcome to `response`.
  absl::StatusOr<v1::PromoteResponse> AwaitLeading(v1::PromoteResponse response,
                                                   Cancelled cancelled);

  // The next five methods are for Cluster.
  void Lead(uint64_t term, InSync in_sync);
  // Follows the primary at `address`, or if that is empty, waits for one.
  void Follow(const std::string& address, Membership membership);
  // Records that the daemon has joined the cluster.
  absl::Status Join(const std::string& name);
  bool HasJoined(const std::string& name) const;
  // The last term in which it has led or followed, even before a restart.
  uint64_t last_term() const;

  Shard shard() const { return shard_; }
  uint64_t member() const { return member_; }
  std::string address() const;
  Standing& standing() { return standing_; }
  const Parts& parts() const { return parts_; }

 private:
  class Listener;
  using Work = std::function<void(const std::stop_token&)>;

  explicit Role(Parts parts);
  absl::Status Load();

  // Starts to keep logs and a role file.
  absl::Status Enroll();
  absl::Status Save() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Notes that the graph is known to be that of the term's primary.
  void MarkTrusted(uint64_t term) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Stops reads until the next MarkTrusted.
  absl::Status MarkSuspect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Stops the present role's thread, and has a new one do `work` after it.
  void Become(Work work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LeadLocked(uint64_t term, std::optional<InSync> in_sync)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status TakeOver(uint64_t term, std::optional<InSync> in_sync,
                        const std::stop_token& stop);
  void FollowLocked(std::vector<std::string> addresses, Membership membership)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FollowUntilStopped(std::vector<std::string> addresses,
                          Membership membership, const std::stop_token& stop);
  // Follows addresses[index] for as long as that works. If that daemon refers
  // to another, it adds that one's address.
  absl::Status TryPrimary(size_t index, std::vector<std::string>& addresses,
                          Membership membership, const std::stop_token& stop);
  void SetPrimary(const std::string& address)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Fences those that answer, and waits for their last writes.
  absl::StatusOr<v1::PromoteResponse> FenceAll(
      const std::set<std::string>& others, uint64_t term, Cancelled cancelled);
  absl::StatusOr<v1::FenceResponse> SendFence(const std::string& to,
                                              uint64_t term,
                                              Cancelled cancelled) const;
  void FenceUntilDone(uint64_t term, const std::stop_token& stop);
  absl::Status StepAside(uint64_t term, const std::string& primary)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Parts parts_;
  Feed* const feed_;  // Null if the store can have no copies.
  const Shard shard_;
  Standing standing_;
  std::atomic<uint64_t> member_ = 0;  // Zero until the daemon is enrolled.

  Mutex promotion_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable Mutex mutex_;
  // What the role file holds. Its term may lag that of `standing_`, which rises
  // as soon as a later primary is heard of.
  records::RoleFile record_ ABSL_GUARDED_BY(mutex_);
  std::string address_ ABSL_GUARDED_BY(mutex_);
  // It is set as soon as the role changes, before the role's thread acts.
  bool is_primary_ ABSL_GUARDED_BY(mutex_) = true;
  std::string primary_ ABSL_GUARDED_BY(mutex_);  // A follower's, if known.
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread worker_ ABSL_GUARDED_BY(mutex_);
  // Only Start and then the threads of the roles use this, one after another.
  std::shared_ptr<void> streams_;
  std::jthread reporter_;
};

// Returns the addresses in a list with commas between them.
std::vector<std::string> SplitAddresses(std::string_view list);

// Whether the address only means "all of this host's".
bool IsWildcard(std::string_view address);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_ROLE_H_
