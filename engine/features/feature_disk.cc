#include "engine/features/feature_disk.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/features/row_cache.h"
#include "engine/memory/memory.h"

namespace aethergraph {

namespace {

// These metrics count for all the graphs of the process together.
Counter all_hits("features_cache_hits_total",
                 "Rows on disk found in the cache");
Counter all_misses("features_cache_misses_total", "Rows read from disk");
Counter all_reads("features_reads_total", "Reads by io_uring");
Counter all_bytes_read("features_read_bytes_total", "Bytes read by io_uring");

}  // namespace

// Reads one column, through a cache of its own.
class FeatureDisk::ColumnReader final : public RowReader {
 public:
  ColumnReader(std::shared_ptr<FeatureDisk> disk, std::filesystem::path path,
               DirectFile file, uint64_t offset, size_t row_bytes,
               uint64_t stride, RowCache cache)
      : disk_(std::move(disk)),
        path_(std::move(path)),
        file_(std::move(file)),
        offset_(offset),
        row_bytes_(row_bytes),
        stride_(stride),
        longest_read_(
            std::max(ReadRing::kBufferBytes / ReadRing::kDepth,
                     RoundUp(row_bytes + file_.sector, file_.sector))),
        cache_(std::move(cache)) {}

  absl::Status Read(std::span<Request> requests) const override {
    constexpr size_t kPrefetchDistance = 16;
    size_t missed = 0;
    for (size_t i = 0; i < requests.size(); ++i) {
      cache_.Prefetch(
          requests[std::min(i + kPrefetchDistance, requests.size() - 1)].row);
      if (!cache_.Find(requests[i].row, requests[i].out)) {
        requests[missed++] = requests[i];
      }
    }
    disk_->hits_ += requests.size() - missed;
    disk_->misses_ += missed;
    all_hits.Add(requests.size() - missed);
    all_misses.Add(missed);
    if (missed == 0) return absl::OkStatus();
    std::ranges::sort(requests.first(missed), {}, &Request::row);
    // Read the missed rows in pieces, so that the lists of reads stay small.
    constexpr size_t kPiece = 32'768;
    for (size_t first = 0; first < missed; first += kPiece) {
      const auto piece =
          requests.subspan(first, std::min(kPiece, missed - first));
      AG_RETURN_IF_ERROR(At(path_.native(), ReadSorted(piece)));
    }
    return absl::OkStatus();
  }

  bool strided() const override { return stride_ > 1; }

 private:
  uint64_t OffsetOf(const Request& request) const {
    return offset_ + request.row * stride_ * row_bytes_;
  }

  // Reads `requests`, which ascend by row, from disk, and offers each row to
  // the cache.
  absl::Status ReadSorted(std::span<const Request> requests) const {
    // Reading through a gap of up to a page costs less than a second read.
    constexpr uint64_t kLargestGap = 4096;
    std::vector<ReadRing::Range> ranges;
    // The index of each range's first request.
    std::vector<size_t> first_requests;
    for (size_t i = 0; i < requests.size(); ++i) {
      const uint64_t begin = OffsetOf(requests[i]);
      if (ranges.empty() || begin > ranges.back().end + kLargestGap ||
          begin + row_bytes_ > ranges.back().begin + longest_read_) {
        ranges.push_back({begin - begin % file_.sector, 0});
        first_requests.push_back(i);
      }
      ranges.back().end = begin + row_bytes_;
    }
    first_requests.push_back(requests.size());

    AG_ASSIGN_OR_RETURN(std::unique_ptr<ReadRing> ring, disk_->TakeRing());
    uint64_t bytes_read = 0;
    // The cache is filled from the ring's buffer, since `out` may be memory
    // that a client can write.
    const auto copy_rows = [&](size_t range, std::span<const std::byte> bytes) {
      bytes_read += RoundUp(bytes.size(), file_.sector);
      for (size_t i = first_requests[range]; i < first_requests[range + 1];
           ++i) {
        const std::byte* row =
            &bytes[OffsetOf(requests[i]) - ranges[range].begin];
        std::memcpy(requests[i].out, row, row_bytes_);
        cache_.Offer(requests[i].row, row);
      }
    };
    AG_RETURN_IF_ERROR(ring->Read(file_, ranges, longest_read_, copy_rows));
    disk_->ReturnRing(std::move(ring));
    disk_->reads_ += ranges.size();
    disk_->bytes_read_ += bytes_read;
    all_reads.Add(ranges.size());
    all_bytes_read.Add(bytes_read);
    return absl::OkStatus();
  }

  const std::shared_ptr<FeatureDisk> disk_;
  const std::filesystem::path path_;
  const DirectFile file_;
  const uint64_t offset_;
  const size_t row_bytes_;
  const uint64_t stride_;      // In rows.
  const size_t longest_read_;  // In bytes.
  const RowCache cache_;
};

absl::StatusOr<std::shared_ptr<const RowReader>> FeatureDisk::Open(
    const std::filesystem::path& path, uint64_t offset, const Array& column,
    uint64_t all_bytes, uint64_t stride) {
  absl::StatusOr<DirectFile> file = OpenFile(path);
  // A checkpoint may have just deleted the file, which is no fault of the disk.
  if (absl::IsNotFound(file.status())) return file.status();
  if (!file.ok()) {
    const MutexLock lock(ForkSafeMutex<FeatureDisk>());
    return unavailable_ = file.status();
  }
  // A quarter of the budget, up to this much, is set aside for the rings and
  // for the lists of rows that threads are reading.
  constexpr uint64_t kForThreads = uint64_t{64} << 20;
  const uint64_t budget =
      options_.cache_bytes.value_or(DiskOptions::kDefaultCacheBytes);
  const uint64_t share =
      __uint128_t{budget - std::min(budget / 4, kForThreads)} *
      column.data.size() / all_bytes;
  AG_ASSIGN_OR_RETURN(RowCache cache, RowCache::Create(share, column.rows(),
                                                       column.row_bytes()));
  return std::make_shared<const ColumnReader>(
      shared_from_this(), path, *std::move(file), offset, column.row_bytes(),
      stride, std::move(cache));
}

absl::Status FeatureDisk::unavailable() const {
  const MutexLock lock(ForkSafeMutex<FeatureDisk>());
  return unavailable_;
}

absl::StatusOr<DirectFile> FeatureDisk::OpenFile(
    const std::filesystem::path& path) {
  AG_ASSIGN_OR_RETURN(std::unique_ptr<ReadRing> ring,
                      ReadRing::Create(options_.sqpoll));
  AG_ASSIGN_OR_RETURN(DirectFile file, DirectFile::Open(path));
  const MutexLock lock(ForkSafeMutex<FeatureDisk>());
  if (idle_rings_.empty()) idle_rings_.push_back(std::move(ring));
  return file;
}

// A ring needs a descriptor and, on some kernels, locked memory, whose limit
// all of a user's processes share. When either runs out, this waits for another
// thread to return its ring.
absl::StatusOr<std::unique_ptr<ReadRing>> FeatureDisk::TakeRing() {
  constexpr int kTries = 10'000;
  for (int tries = 1;; ++tries) {
    MutexLock lock(ForkSafeMutex<FeatureDisk>());
    while (!idle_rings_.empty()) {
      std::unique_ptr<ReadRing> ring = std::move(idle_rings_.back());
      idle_rings_.pop_back();
      if (!ring->forked()) return ring;
    }
    lock.unlock();
    auto made = ReadRing::Create(options_.sqpoll);
    if (!absl::IsResourceExhausted(made.status()) || tries == kTries) {
      return made;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void FeatureDisk::ReturnRing(std::unique_ptr<ReadRing> ring) {
  const MutexLock lock(ForkSafeMutex<FeatureDisk>());
  idle_rings_.push_back(std::move(ring));
}

}  // namespace aethergraph
