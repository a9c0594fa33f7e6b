#ifndef AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
#define AETHERGRAPH_ENGINE_STORE_RECOVERY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/live_state.h"

namespace aethergraph {

struct Recovered : LiveState {
  uint64_t log_bytes = 0;  // What was replayed, which a checkpoint would save.
  // Where the last whole frame of the last log begins and ends.
  std::pair<uint64_t, uint64_t> last_frame = {};
};

// Replays the logs over the stored graph. It changes no file.
absl::StatusOr<Recovered> Recover(const DirectoryContents& contents,
                                  std::optional<Indexes> indexes,
                                  const Residents& residents);

// Publishes the stored graph, with its logs replayed, for reading only. Returns
// its receipts.
absl::StatusOr<std::shared_ptr<const Receipts>> PublishStored(
    DirectoryContents contents, std::optional<Indexes> indexes,
    const Residents& residents, EpochClock<Snapshot>& clock);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
