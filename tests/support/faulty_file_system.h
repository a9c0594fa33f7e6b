#ifndef AETHERGRAPH_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_
#define AETHERGRAPH_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/base/random.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// The real file system under one root, with a record of what has been synced,
// so that a test can fail any call or see what a power cut might leave.
// Thread-safe.
class FaultyFileSystem final : public FileSystem {
 public:
  // What is under `root` now counts as synced.
  explicit FaultyFileSystem(const Path& root);

  // Runs before each call, and returns the errno to fail it with, or 0. A
  // failed Append writes half of its bytes.
  void OnCall(std::function<int()> hook);
  // Fails the call after `skipped` more, and no other.
  void FailAfter(size_t skipped, int error);
  bool failed() const;

  // Writes to the new directory `image` one state that a power cut could leave.
  // Each unsynced name has its old meaning or its new. Each file has its synced
  // bytes and some of the rest, of which any sector may be zeros.
  void CrashTo(const Path& image, Random& random) const;

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path) override;
  absl::Status CreateDirectory(const Path& path) override;
  absl::Status Rename(const Path& from, const Path& to) override;
  absl::Status Link(const Path& file, const Path& name) override;
  absl::Status Remove(const Path& path) override;
  absl::Status Resync(const Path& path, uint64_t offset,
                      std::span<const std::byte> bytes) override;
  absl::Status SyncDirectory(const Path& path) override;

 private:
  struct Node;
  using Entries = std::map<std::string, std::shared_ptr<Node>>;
  struct Node {
    bool is_directory = false;
    std::string bytes;
    size_t synced = 0;
    // As on Linux, no later sync stores what a failed one covered.
    bool lost_unsynced = false;
    Entries entries;
    Entries synced_entries;
  };
  class File;

  static std::shared_ptr<Node> Scan(const Path& path);
  static void Restore(const Node& node, const Path& path, Random& random);
  Node& Find(const Path& path) const;
  std::shared_ptr<Node>& EntryOf(const Path& path) const;
  absl::Status Inject();

  const Path root_path_;
  const std::shared_ptr<Node> root_;
  mutable std::recursive_mutex mutex_;  // Hooks call CrashTo.
  std::function<int()> hook_;
  bool failed_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_FAULTY_FILE_SYSTEM_H_
