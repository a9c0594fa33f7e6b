// A tag keeps one epoch of a graph readable under a name.

#ifndef AETHERGRAPH_ENGINE_STORE_TAGS_H_
#define AETHERGRAPH_ENGINE_STORE_TAGS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

using TagEpochs = std::map<std::string, uint64_t>;

// Holds the tags of one store. Any thread may call List and Pin. Only the
// Writer calls the other methods, one at a time and never during a checkpoint.
class Tags {
 public:
  // Each tag is a pin, so the result must not outlive the store's clock.
  static std::unique_ptr<Tags> InMemory();

  // Each tag is an entry of the directory's manifest, which keeps a generation
  // and some logs from being deleted. So adding one copies nothing, and it
  // takes memory only while it is pinned. `indexes` are as for Store::Load.
  static std::unique_ptr<Tags> InDirectory(FileSystem& files, Path directory,
                                           ReadOptions options,
                                           std::optional<Indexes> indexes);

  virtual ~Tags() = default;

  virtual absl::StatusOr<TagEpochs> List() = 0;
  // The pin stays valid if the tag is dropped.
  virtual absl::StatusOr<PinnedSnapshot> Pin(const std::string& name) = 0;

  // Gives `snapshot` a name that no tag has. The logs below `end_log` have
  // exactly the writes up to its epoch.
  virtual absl::Status Add(const std::string& name,
                           const PinnedSnapshot& snapshot,
                           uint64_t end_log) = 0;
  virtual absl::Status Drop(const std::string& name) = 0;

  // Removes from storage all that had been deleted by the epoch of each tag.
  // The newest generation must have been purged already.
  virtual absl::Status Purge() = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_TAGS_H_
