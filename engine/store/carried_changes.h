// The cheap kind of checkpoint. Merging rewrites every index and column that a
// change has touched, which is not worth it for a few edges or rows. So small
// changes are carried instead: the logs are folded into one file that the
// manifest names, beside the unchanged files of the base.

#ifndef AETHERGRAPH_ENGINE_STORE_CARRIED_CHANGES_H_
#define AETHERGRAPH_ENGINE_STORE_CARRIED_CHANGES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Replaces the logs below `end_log`, which end at `epoch`, with a file of all
// the changes since the last merge. The caller must hold the directory's lock.
//
// Returns false, having changed nothing, if the changes should be merged: they
// take more than `max_bytes`, they may affect much more than they name, as an
// expiry does, or their files have been damaged.
absl::StatusOr<bool> CarryChanges(FileSystem& files, const Path& directory,
                                  uint64_t end_log, uint64_t epoch,
                                  uint64_t max_bytes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_CARRIED_CHANGES_H_
