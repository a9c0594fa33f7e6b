#ifndef AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
#define AETHERGRAPH_ENGINE_STORE_RECOVERY_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/live_state.h"
#include "engine/store/write_log.h"

namespace aethergraph {

struct Recovered : LiveState {
  // Its `last_frame` is the last whole one of the last log.
  WriteLog::Tail tail = {};
  uint64_t last_frame_end = 0;
};

// Replays the logs over the stored graph. It changes no file. A follower gives
// the epoch that it knows to be `committed`. If a cluster wrote the last frame,
// and that is past this epoch, it is then left in doubt.
absl::StatusOr<Recovered> Recover(const DirectoryContents& contents,
                                  std::optional<Indexes> indexes,
                                  const Residents& residents,
                                  std::optional<uint64_t> committed = {});

// Publishes the stored graph, with its logs replayed, for reading only. Returns
// its receipts.
absl::StatusOr<std::shared_ptr<const Receipts>> PublishStored(
    DirectoryContents contents, std::optional<Indexes> indexes,
    const Residents& residents, EpochClock<Snapshot>& clock);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
