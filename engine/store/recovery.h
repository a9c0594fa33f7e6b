#ifndef AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
#define AETHERGRAPH_ENGINE_STORE_RECOVERY_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/draft.h"
#include "engine/store/receipts.h"

namespace aethergraph {

struct Recovered {
  Draft draft;
  Receipts receipts;
  uint64_t log_bytes = 0;
  // Where the last whole frame of the last log begins and ends.
  std::pair<uint64_t, uint64_t> last_frame = {};
};

// Replays the logs over the stored graph. It changes no file.
absl::StatusOr<Recovered> Recover(const DirectoryContents& contents,
                                  std::optional<Indexes> indexes,
                                  const Residents& residents);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
