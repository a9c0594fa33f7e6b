// What a writer shares with the stores that follow it.

#ifndef AETHERGRAPH_ENGINE_STORE_FOLLOWERS_H_
#define AETHERGRAPH_ENGINE_STORE_FOLLOWERS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/formats/log_file.h"
#include "engine/store/lineage.h"
#include "engine/store/snapshot.h"
#include "engine/store/tags.h"

namespace aethergraph {

// Tags and purges make no epoch, and so are not in the log. A follower repeats
// each when it reaches its epoch.
struct Marks {
  TagEpochs tags;
  // The latest purge covered the epochs below this one. Zero if there was none.
  uint64_t purged_below = 0;
};

// The writer calls these under its lock, so they must not call it back.
class Followers {
 public:
  virtual ~Followers() = default;

  // Fails unless this store may make changes of its own now.
  virtual absl::Status CheckLeading() const = 0;
  // Whether changes are committed only once other stores have them.
  virtual bool InCluster() const = 0;

  // Tells the state from which the next offers go on; see Writer::Share.
  // `logged` is ahead of `committed_epoch` if a frame is in doubt.
  virtual void Begin(const Lineage& logged, uint64_t committed_epoch,
                     Marks marks) = 0;

  // Offers a frame that is about to be logged, which encodes `batches`.
  virtual void Offer(std::span<const WriteBatch* const> batches,
                     Pieces frame) = 0;
  virtual void Offer(Marks marks) = 0;

  // The writer has synced all that it offered. This waits until those who must
  // have it have too, which commits it. After an error, it is in doubt.
  virtual absl::Status AwaitCopies() = 0;

  // Tells of each epoch that readers can see, whoever wrote it.
  virtual void Published(const EpochClock<Snapshot>& clock) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_FOLLOWERS_H_
