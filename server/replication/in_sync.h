// The followers that a cluster's primary waits for, after PacificA (Lin et al.
// 2008).
//
// A member that keeps up is first awaited, and once it has everything, it is
// recorded in etcd. One that falls silent is first removed from etcd, and only
// then no longer awaited. So the awaited always include the recorded, each of
// whom has every committed change, and may therefore take over.

#ifndef AETHERGRAPH_SERVER_REPLICATION_IN_SYNC_H_
#define AETHERGRAPH_SERVER_REPLICATION_IN_SYNC_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <set>

namespace aethergraph {

using Members = std::set<uint64_t>;

// How far a log goes: its last epoch, and the version of its marks.
struct Progress {
  bool Covers(const Progress& other) const {
    return epoch >= other.epoch && marks >= other.marks;
  }

  uint64_t epoch = 0;
  uint64_t marks = 0;
};

// For one thread at a time.
class InSync {
 public:
  using Clock = std::chrono::steady_clock;

  // A member is late once it has been silent for `patience`.
  InSync(const Members& recorded, Clock::duration patience,
         Clock::time_point now);

  // Notes that a member has synced all that it was sent.
  void Hear(uint64_t id, Progress synced, Progress committed,
            Clock::time_point now);

  // Whether each awaited member has synced this much.
  bool AllHave(const Progress& offered) const;

  // Returns the members that etcd should have. They count as recorded from now
  // on, since a request to etcd may take effect even if it seems to fail.
  Members Propose(Clock::time_point now);
  // Notes that etcd has exactly the members of the last proposal.
  void Confirm(const Members& recorded);

  // Whether a recorded member has been late for so long that etcd should have
  // confirmed its removal.
  bool IsBlocked(Clock::time_point now) const;

 private:
  enum class Stage : uint8_t { kCatchingUp, kAwaited, kComplete, kRecorded };

  struct Member {
    Stage stage = Stage::kCatchingUp;
    Progress synced = {};
    Clock::time_point heard = {};
  };

  Clock::duration patience_ = {};
  std::map<uint64_t, Member> members_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_IN_SYNC_H_
