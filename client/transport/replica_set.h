// Chooses which of several daemons gets a call, and tries another if it fails.
//
// The daemons are either *copies* of one graph, with a primary and followers
// that share its identity and its epochs, or they are merely *alike*: they have
// the same types, and nothing more is known. Some of them may be
// *shards*, which follow the primary or are read-only. Thread-safe.

#ifndef AETHERGRAPH_CLIENT_TRANSPORT_REPLICA_SET_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_REPLICA_SET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/transport/remote_source.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Sleeps before another try.
absl::Status Pause(Cancelled cancelled);

// A Cancelled that also gives up a call if its daemon stops answering other
// calls too. So a slow call goes on, but one to a frozen host ends in seconds.
class WhileAlive {
 public:
  WhileAlive(RemoteSource& daemon, Cancelled cancelled)
      : daemon_(daemon), cancelled_(cancelled) {}

  bool operator()() const;
  // Returns UNAVAILABLE if the call was given up for silence, or else `status`.
  absl::Status Explain(const absl::Status& status) const;

 private:
  static constexpr absl::Duration kBetweenProbes = absl::Milliseconds(500);

  RemoteSource& daemon_;
  const Cancelled cancelled_;
  mutable absl::Time next_probe_ = absl::Now() + kBetweenProbes;
  mutable bool silent_ = false;
};

class ReplicaSet {
 public:
  using Daemon = std::shared_ptr<RemoteSource>;
  using Work = absl::FunctionRef<absl::Status(const Daemon&, Cancelled)>;

  // Which of the copies to try first. kListedFirst is the same daemon for every
  // connection that has the same list.
  enum class Prefer : uint8_t {
    kIdlest,
    kPrimary,
    kSameAsBefore,
    kListedFirst
  };
  // Which daemons may get a call.
  enum class Among : uint8_t { kWhole, kShards, kAll };

  class Owners;

  ReplicaSet(const std::vector<std::string>& addresses, ConnectOptions options);

  // Connects to each daemon that is up, and checks that they belong together.
  absl::Status ConnectToAll(Cancelled cancelled);

  bool has_copies() const;
  // Whether a complete set of shards has been found. It never turns false.
  bool has_shards() const;
  // Lists the addresses of each shard's replicas, for the set that is in use.
  std::vector<std::vector<std::string>> shards() const;
  // Whether the list may have more than one daemon for some row.
  bool has_spare_shards() const;
  // These three take a daemon of this set. The role is as it was last asked.
  std::string AddressOf(const Daemon& daemon) const;
  DaemonRole RoleOf(const Daemon& daemon) const;
  bool IsShardThatFailedLately(const Daemon& daemon) const;
  // Returns kSharedMemory if any of the daemons uses that.
  Transport transport() const;
  absl::Duration timeout() const { return options_.timeout; }

  // Does `work` on one daemon after another, until one is not down, busy or
  // behind, or a shard that lacks the epoch.
  absl::Status OnAny(Among among, Prefer prefer, Cancelled cancelled,
                     Work work);
  // Does work that needs several shards at once. If it fails by the fault of
  // one daemon, it is done again with another replica of that shard, or with
  // another complete set. It waits for a shard as long as the timeout.
  absl::Status OnOwners(Cancelled cancelled,
                        absl::FunctionRef<absl::Status(Owners&)> work);
  // Does `work` on the primary, and again on the next if that one is lost. It
  // waits for a primary as long as the timeout.
  absl::Status OnPrimary(Cancelled cancelled, Work work);
  // Does `work` on each daemon that has not failed lately, and ignores errors.
  void OnEach(Cancelled cancelled, Work work);

  // Describes a daemon that is known to be right. Its types may have grown
  // since, so they become those that other daemons are compared with.
  absl::StatusOr<Description> DescribeChecked(RemoteSource& source,
                                              Cancelled cancelled);

 private:
  // How long a daemon may take to answer when others could answer instead.
  static constexpr absl::Duration kSoon = absl::Seconds(5);

  // mutex_ guards all its members but the address.
  struct Replica {
    bool is_shard() const { return !role.shard.whole(); }

    std::string address;
    Daemon source = nullptr;  // Null until it answers.
    // The source's `disconnections` when it was last found right.
    std::optional<uint64_t> checked_at = std::nullopt;
    DaemonRole role = {};  // As it was when last asked.
    bool told_role = false;
    size_t calls = 0;  // The number of calls that are under way.
    uint64_t last_turn = 0;
    // After a failure, other daemons are tried first until this time.
    absl::Time avoided_until = absl::InfinitePast();
  };

  enum class Verdict : uint8_t { kAlike, kUnlike, kNobodyToAsk };

  // A replica that is behind may lack a node that another has reported, and one
  // that was restarted may lack an epoch.
  static bool IsRefusal(const absl::Status& status) {
    return absl::IsResourceExhausted(status) || absl::IsOutOfRange(status) ||
           absl::IsNotFound(status);
  }
  // Names the daemon in messages, such as: shard 1/4 at 127.0.0.1:50051.
  static std::string Label(const Replica& replica);

  // A daemon that has not told its role may be of any kind.
  std::vector<Replica*> All(Among among = Among::kAll);
  const Replica& ReplicaOf(const Daemon& daemon) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Removes the best replica from `untried`, and returns it.
  Replica& Choose(std::vector<Replica*>& untried, Prefer prefer);
  absl::StatusOr<Daemon> Connect(Replica& replica, Cancelled cancelled);
  absl::Status Try(Replica& replica, Cancelled cancelled, Work work);
  // Notes how a call that began at `start` has ended.
  void RecordOutcome(Replica& replica, const absl::Status& status,
                     absl::Time start);
  // Returns the primary of the latest term, or null if none is known.
  absl::StatusOr<Replica*> KnownPrimary();
  // Asks the daemons for their roles, until it has found a primary.
  void LookForPrimary(Cancelled cancelled);

  // Returns the size of a complete set of shards among the replicas that are
  // `usable`, or zero. The set that is in use comes first.
  uint32_t CompleteSet(absl::FunctionRef<bool(const Replica&)> usable) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Turns to a complete set whose daemons have not failed lately, and are not
  // among `refused`. Returns false if there is none.
  bool ChooseSet(const std::vector<Replica*>& refused);
  // Describes what the shards lack of a complete set.
  std::string MissingShard() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  // The remaining methods decide whether a daemon may be read.

  // Whether Check has found that the daemon serves another graph.
  static bool IsForeign(const absl::Status& status) {
    return absl::IsAborted(status);
  }
  absl::Status Check(Replica& replica, RemoteSource& source,
                     Cancelled cancelled);
  bool IsChecked(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status AskRole(Replica& replica, RemoteSource& source,
                       Cancelled cancelled);
  absl::Status CheckRole(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status CheckReadOnlyShard(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Whether the daemon is read-only, at an older epoch than the connection has
  // seen.
  bool IsFrozen(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status CheckIsAlike(Replica& replica, RemoteSource& source,
                            Cancelled cancelled);
  // Compares `schema` with the present types of the checked replicas.
  Verdict CompareWithChecked(const Schema& schema, Cancelled cancelled);

  // Each replica gets these, and does not wait for a restart by itself.
  ConnectOptions options_;
  const absl::Duration patience_;
  std::vector<Replica> replicas_;  // The list itself never changes.
  mutable Mutex mutex_;
  uint64_t turns_ ABSL_GUARDED_BY(mutex_) = 0;
  const Replica* same_as_before_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool has_copies_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t identity_ ABSL_GUARDED_BY(mutex_) = 0;  // That of the copies.
  uint64_t term_ ABSL_GUARDED_BY(mutex_) = 0;      // The latest that is known.
  uint32_t shard_count_ ABSL_GUARDED_BY(mutex_) = 0;  // Of the set in use.
  // The daemons that first told the copies' identity, and that first were a
  // read-only shard, as they were then.
  std::string identity_from_ ABSL_GUARDED_BY(mutex_);
  Replica first_shard_ ABSL_GUARDED_BY(mutex_);
  // The types that a checked replica had when one was last asked.
  struct {
    std::string address;
    Schema schema;
  } expected_ ABSL_GUARDED_BY(mutex_);
};

// The daemons that one try of OnOwners works with, at most one for each shard.
class ReplicaSet::Owners {
 public:
  struct Owner {
    Daemon daemon;
    WhileAlive stop;  // For the calls to that daemon.
  };

  Owners(const Owners&) = delete;
  Owners& operator=(const Owners&) = delete;
  ~Owners();

  uint32_t count() const { return static_cast<uint32_t>(turns_.size()); }

  // Chooses a replica of the shard. Ask once for each shard that is needed.
  absl::StatusOr<const Owner*> Take(uint32_t shard);
  // The status of each call to an owner must pass through this, so that its
  // failure is known as that daemon's.
  absl::Status Blame(uint32_t shard, const absl::Status& status);

 private:
  friend class ReplicaSet;

  struct Turn {
    Replica* replica = nullptr;
    std::optional<Owner> owner;
  };

  Owners(ReplicaSet& set, uint32_t count, const std::vector<Replica*>& refused,
         Cancelled cancelled)
      : set_(set), refused_(refused), cancelled_(cancelled), turns_(count) {}

  ReplicaSet& set_;
  const std::vector<Replica*>& refused_;
  const Cancelled cancelled_;
  const absl::Time start_ = absl::Now();
  std::vector<Turn> turns_;
  const Turn* blamed_ = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLICA_SET_H_
