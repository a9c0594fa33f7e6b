// Chooses which of several daemons gets a call, and tries another if it fails.
//
// The daemons are either *copies* of one graph, with a primary and followers
// that share its identity and its epochs, or they are merely *alike*: they have
// the same types, and nothing more is known. Thread-safe.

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
#include "absl/time/time.h"
#include "client/transport/remote_source.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Whether a call failed because its daemon is away, hangs or is behind.
bool IsDown(const absl::Status& status);

// Makes a call to a daemon, and gives it up if that daemon stops answering
// other calls too. So a slow call goes on, but one to a frozen host ends in
// seconds.
absl::Status WhileAlive(RemoteSource& daemon, Cancelled cancelled,
                        absl::FunctionRef<absl::Status(Cancelled)> call);

class ReplicaSet {
 public:
  using Daemon = std::shared_ptr<RemoteSource>;
  using Work = absl::FunctionRef<absl::Status(const Daemon&, Cancelled)>;

  // Which of the copies to try first.
  enum class Prefer : uint8_t { kIdlest, kPrimary, kSameAsBefore };

  ReplicaSet(const std::vector<std::string>& addresses, ConnectOptions options);

  // Connects to each daemon that is up, and checks that they belong together.
  absl::Status ConnectToAll(Cancelled cancelled);

  bool has_copies() const;
  // Shared memory if any of them gives it.
  Transport transport() const;
  absl::Duration timeout() const { return options_.timeout; }

  // Does `work` on one daemon after another, until one is not down, busy or
  // behind.
  absl::Status OnAny(Prefer prefer, Cancelled cancelled, Work work);
  // Does it on the primary, and again on the next if that one is lost. It waits
  // for a primary as long as the timeout.
  absl::Status OnPrimary(Cancelled cancelled, Work work);
  // Does it on each daemon that has not failed lately, and ignores errors.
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
    std::string address;
    Daemon source = nullptr;  // Null until it answers.
    // The source's `disconnections` when it was last found right.
    std::optional<uint64_t> checked_at = std::nullopt;
    DaemonRole role = {};  // As it was when last asked.
    size_t calls = 0;      // Those under way.
    uint64_t last_turn = 0;
    absl::Time rests_until = absl::InfinitePast();
  };

  enum class Verdict : uint8_t { kAlike, kUnlike, kNobodyToAsk };

  std::vector<Replica*> All();
  // Removes the best replica from `untried`, and returns it.
  Replica& Choose(std::vector<Replica*>& untried, Prefer prefer);
  absl::StatusOr<Daemon> Connect(Replica& replica, Cancelled cancelled);
  absl::Status Try(Replica& replica, Cancelled cancelled, Work work);
  // Returns the primary of the latest term, or null if none is known.
  absl::StatusOr<Replica*> KnownPrimary();
  // Asks the daemons for their roles, until it has found a primary.
  void LookForPrimary(Cancelled cancelled);

  // The remaining methods decide whether a daemon may be read.

  // Only Check gives this code.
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
  // Whether it is read-only, at an older epoch than the connection has seen.
  bool IsFrozen(const Replica& replica) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status CheckIsAlike(Replica& replica, RemoteSource& source,
                            Cancelled cancelled);
  // Compares `schema` with the present types of the checked replicas.
  Verdict AskTheChecked(const Schema& schema, Cancelled cancelled);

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
  // The types that a checked replica had when one was last asked.
  struct {
    std::string address;
    Schema schema;
  } expected_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_REPLICA_SET_H_
