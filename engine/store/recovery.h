#ifndef AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
#define AETHERGRAPH_ENGINE_STORE_RECOVERY_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/store/draft.h"
#include "engine/store/receipts.h"

namespace aethergraph {

struct Recovered {
  Draft draft;
  Receipts receipts;
  uint64_t log_bytes = 0;
};

// Replays the logs over the stored graph. It changes no file.
absl::StatusOr<Recovered> Recover(const DirectoryContents& contents,
                                  std::optional<Indexes> indexes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RECOVERY_H_
