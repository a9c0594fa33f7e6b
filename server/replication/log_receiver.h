// The follower's end of the call Follow.

#ifndef AETHERGRAPH_SERVER_REPLICATION_LOG_RECEIVER_H_
#define AETHERGRAPH_SERVER_REPLICATION_LOG_RECEIVER_H_

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "client/transport/channel.h"
#include "engine/base/cancel.h"
#include "engine/store/store.h"

namespace aethergraph {

// Hears how following goes, on the thread that follows.
class FollowListener {
 public:
  virtual ~FollowListener() = default;

  // The primary of `term` has answered, and the graph is a copy of its own.
  virtual void OnMatched(uint64_t term) = 0;
  // The primary has committed `epoch`.
  virtual void OnCommitted(uint64_t epoch) = 0;
  // The graph has all that the primary had committed at `time`.
  virtual void OnCurrent(std::chrono::steady_clock::time_point time) = 0;
};

// A follower's place in a cluster. The default is for one outside any.
struct Membership {
  uint64_t term = 0;
  // Whether the primary is sure to have every acknowledged write, so that a
  // frame in doubt that it lacks can be taken back.
  bool may_take_back = false;
};

// Whether the graph is a new one, which has nothing to lose to a copy.
bool IsBlank(const Snapshot& snapshot);

// Applies a primary's log to the store, until that fails or is cancelled. It
// returns OK if it had to replace the graph with a fresh copy, and should be
// called again.
absl::Status ReceiveLog(Store& store, const Channel& primary, uint64_t member,
                        Membership membership, FollowListener& listener,
                        Cancelled cancelled);

// Whether ReceiveLog failed because the store has writes that the primary
// lacks.
bool HasParted(const absl::Status& status);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_LOG_RECEIVER_H_
