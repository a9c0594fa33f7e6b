// Clears what an import that was killed while it saved has left on disk.

#ifndef AETHERGRAPH_ENGINE_IMPORT_LEFTOVERS_H_
#define AETHERGRAPH_ENGINE_IMPORT_LEFTOVERS_H_

#include "absl/status/status.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// A save into an empty directory writes the graph's files in place, and the
// manifest last. Files without a manifest could also be a graph that has lost
// it, so an import first creates a marker to show that they are unfinished.
// Saving deletes the marker, as it does any temporary manifest.
//
// Returns the marker's path, or an empty one if `output` needs none.
Path UnfinishedMarker(const Path& output);

// Deletes the leftovers of earlier imports to `output`, but nothing of an
// import that is still running.
absl::Status ClearLeftovers(const Path& output);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_LEFTOVERS_H_
