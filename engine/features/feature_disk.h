// Reads the rows of columns that stay on disk. A gather takes the rows that it
// can from a cache, sorts the rest, merges nearby rows into one read, and keeps
// many reads in flight through io_uring.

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
#include "engine/base/mutex.h"
#include "engine/memory/array.h"
#include "engine/os/direct_io.h"
#include "engine/os/process.h"

namespace aethergraph {

struct DiskOptions {
  static constexpr uint64_t kDefaultCacheBytes = uint64_t{1} << 30;

  // The memory budget for all of a graph's columns together.
  std::optional<uint64_t> cache_bytes = {};
  bool sqpoll = false;  // See ReadRing::Create.
};

struct DiskStats {
  uint64_t hits = 0;  // Rows that came from the cache.
  uint64_t misses = 0;
  uint64_t reads = 0;
  uint64_t bytes_read = 0;
};

// The options, rings and statistics that all the on-disk columns of one graph
// share, across its checkpoints. Thread-safe.
class FeatureDisk : public std::enable_shared_from_this<FeatureDisk> {
 public:
  // The most bytes in a row that can be read this way.
  static constexpr size_t kLargestRow = size_t{1} << 20;

  explicit FeatureDisk(DiskOptions options = {}) : options_(options) {}

  // Returns a reader for `column`, whose rows start at `offset` in the file.
  // `all_bytes` is the size of all the graph's on-disk columns, among which the
  // cache budget is divided in proportion to their sizes. With a
  // `stride` of n, the column has only every nth row of the file.
  absl::StatusOr<std::shared_ptr<const RowReader>> Open(
      const std::filesystem::path& path, uint64_t offset, const Array& column,
      uint64_t all_bytes, uint64_t stride = 1);

  const DiskOptions& options() const { return options_; }
  DiskStats stats() const { return {hits_, misses_, reads_, bytes_read_}; }

  // Returns the reason why Open last found io_uring or O_DIRECT unusable, or OK
  // if it never has.
  absl::Status unavailable() const;

 private:
  class ColumnReader;

  absl::StatusOr<DirectFile> OpenFile(const std::filesystem::path& path);
  // Takes an idle ring for the calling thread, or creates one.
  absl::StatusOr<std::unique_ptr<ReadRing>> TakeRing();
  void ReturnRing(std::unique_ptr<ReadRing> ring);

  const DiskOptions options_;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  std::atomic<uint64_t> reads_ = 0;
  std::atomic<uint64_t> bytes_read_ = 0;

  std::vector<std::unique_ptr<ReadRing>> idle_rings_
      ABSL_GUARDED_BY(ForkSafeMutex<FeatureDisk>());
  absl::Status unavailable_ ABSL_GUARDED_BY(ForkSafeMutex<FeatureDisk>());
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_FEATURE_DISK_H_
