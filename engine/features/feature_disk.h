// Rows that stay on disk. A gather takes what it can from a cache, sorts the
// rest, joins neighbors into one read, and keeps a deep queue of them in
// flight.

#ifndef AETHERGRAPH_ENGINE_FEATURES_FEATURE_DISK_H_
#define AETHERGRAPH_ENGINE_FEATURES_FEATURE_DISK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/memory/array.h"
#include "engine/os/direct_io.h"

namespace aethergraph {

struct DiskOptions {
  static constexpr uint64_t kDefaultCacheBytes = uint64_t{1} << 30;

  std::optional<uint64_t> cache_bytes = {};  // For all of a graph's columns.
  bool sqpoll = false;
};

struct DiskStats {
  uint64_t hits = 0;  // Rows that came from the cache.
  uint64_t misses = 0;
  uint64_t reads = 0;
  uint64_t bytes_read = 0;
};

// What the columns of one graph share, across its checkpoints. Thread-safe.
class FeatureDisk : public std::enable_shared_from_this<FeatureDisk> {
 public:
  static constexpr size_t kLargestRow = size_t{1} << 20;

  explicit FeatureDisk(DiskOptions options = {}) : options_(options) {}

  // A reader for `column`, whose rows start at `offset` of the file. Its cache
  // is its share of the budget among columns of `all_bytes` in all.
  absl::StatusOr<std::shared_ptr<const RowReader>> Open(
      const std::filesystem::path& path, uint64_t offset, const Array& column,
      uint64_t all_bytes);

  const DiskOptions& options() const { return options_; }
  DiskStats stats() const { return {hits_, misses_, reads_, bytes_read_}; }

  // Why an Open has failed, if one has.
  absl::Status unavailable() const;

 private:
  class Rows;

  absl::StatusOr<DirectFile> OpenFile(const std::filesystem::path& path);
  absl::StatusOr<std::unique_ptr<ReadRing>> TakeRing();
  void Return(std::unique_ptr<ReadRing> ring);

  const DiskOptions options_;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<uint64_t> bytes_read_ = 0;

  // Under ForkSafeMutex<FeatureDisk>.
  std::vector<std::unique_ptr<ReadRing>> idle_;
  absl::Status unavailable_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_FEATURE_DISK_H_
